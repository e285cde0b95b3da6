"""Holds a target's publishing back while one of the findings that it names stands."""

from appendload import times
from appendload.errors import DataError
from appendload.monitor.check import check
from appendload.monitor.findings import FINDINGS
from appendload.query import Session
from appendload.query.own_views import sql_files
from appendload.text import chosen, counted


def refuse_if_found(session: Session, feeds: list[str], hold_on: tuple[str, ...]) -> None:
    """`feeds` are those that the target reads. A check that cannot run holds it too."""
    own = [path.stem for path in sql_files(session.config.folder / "checks")]
    names = chosen(hold_on, sorted({"broken", *own, *(kind.name for kind in FINDINGS)}), "finding for hold_on named")
    found = check(session, times.now(), only={*feeds, *(f"checks/{name}.sql" for name in names)})
    if holding := [finding for finding in found if finding["check_name"] in (*names, "broken")]:
        first = holding[0]
        raise DataError(
            f"it is held back by {counted(len(holding), 'finding')}, so the target is left as it is. "
            f"{first['check_name']}: {first['message']} If that is all right: "
            f"appendload accept {first['feed'] or session.feed_names[0]} {first['id']} --reason TEXT"
        )
