"""The chart in `docs/performance.md`."""

from benchmarks.loading import LABELS


def draw(figures, path):
    from matplotlib.figure import Figure

    loads = {label: figures[f"Load {name}"] for name, label in LABELS.items()}
    states = ("compacted", "one more file", "no checkpoint")
    queries = {"one deduplicated file": 1} | {
        f"appendload, {state}": figures[f"query upsert {state}"] for state in states
    }
    figure = Figure(figsize=(11, 2.6), layout="constrained")
    titles = ("Load time, as a multiple of bare", "Full aggregate, as a multiple of flat")
    for axes, bars, title in zip(figure.subplots(1, 2), (loads, queries), titles, strict=True):
        colours = ["#1f6f8b" if label.startswith("appendload") else "#b8bec4" for label in bars]
        drawn = axes.barh(list(bars), list(bars.values()), color=colours)
        axes.bar_label(drawn, [f"{ratio:.1f}x" for ratio in bars.values()], padding=3)
        axes.set_title(title, loc="left", fontsize=11)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.set_xticks([])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.savefig(path, dpi=110)
