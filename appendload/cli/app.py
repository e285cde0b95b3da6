"""The root command, and the options that several commands share."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from appendload.cli.debug import start_debugging
from appendload.cli.output import Advice
from appendload.project import Project

_BY_TASK = {
    "Starting": ["demo", "init", "validate", "diff", "config"],
    "Every day": ["sync", "status", "serve"],
    "The steps of a sync": ["run", "materialize", "check", "publish"],
    "Querying": ["sql", "explain", "changes", "views"],
    "Mending": ["accept", "reprocess", "retract", "restore", "verify", "audit"],
    "Loading in parts": ["plan", "extract", "load", "compact"],
    "Destroying data": ["erase", "expire", "drop"],
}
_ONLY_READING = ["sql", "status", "check", "explain", "changes", "views", "serve", "verify", "validate", "diff"]


class _Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        """These options may come before the command's name or after it."""
        super().__init__(**settings)
        with_config = [name for name in self.commands if name != "demo"]
        for option_name, commands in {"config": with_config, "lake": _ONLY_READING, "debug": self.commands}.items():
            option = next(option for option in self.params if option.name == option_name)
            option.expose_value = False
            for command in commands:
                self.commands[command].params.append(option)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, names in _BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(90)) for name in names])


app = typer.Typer(
    cls=_Commands,
    help="Copy supplier files into an append-only lake, and query the latest version of each record.",
    epilog=(
        "Exit codes: 0 all is well; 1 bad data; 2 wrong usage, config or SQL; 3 a store was out of reach, so retry; "
        "4 a bug in appendload."
    ),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Feed = Annotated[str, typer.Argument(metavar="FEED", help="The feed's name.")]
Feeds = Annotated[list[str] | None, typer.Argument(metavar="FEED", help="Which feeds. [default: all]")]
Suppliers = Annotated[
    list[str] | None, typer.Option("--supplier", metavar="NAME", help="Only this supplier. It may be repeated.")
]
FilesSupplier = Annotated[
    str | None, typer.Option("--supplier", metavar="NAME", help="Whose file it is. [default: by its path]")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"appendload {version('appendload')}")
        raise typer.Exit


def _debug(asked: bool) -> None:
    if asked:
        start_debugging()


def _note(context: typer.Context, option: typer.CallbackParam, value: str | None) -> None:
    if value is not None:
        context.meta[str(option.name)] = value


@app.callback()
def _root(
    config: Annotated[
        str | None,
        typer.Option("--config", "-c", metavar="FILE", callback=_note, help="The config. [default: ./appendload.toml]"),
    ] = None,
    lake: Annotated[
        str | None,
        typer.Option("--lake", metavar="URL", callback=_note, help="Read this lake, under its own config."),
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
    debug: Annotated[
        bool, typer.Option("--debug", callback=_debug, help="Print the log, and the traceback of a bug.")
    ] = False,
) -> None:
    """The options' callbacks do the work."""


def project(context: typer.Context) -> Project:
    Advice.config = context.meta.get("config")
    return Project(Advice.config, lake=context.meta.get("lake"))
