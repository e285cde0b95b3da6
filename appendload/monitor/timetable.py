"""When a supplier's files are due: by its schedule, or else by the rhythm that it has kept."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise
from statistics import median_low

from cronsim import CronSim

from appendload import times
from appendload.config import Feed
from appendload.lazy import lazy
from appendload.ledger import Delivery

FEWEST_FOR_A_RHYTHM = 4  # Arrivals.
_PAUSES = 12
_LEAST_GRACE = timedelta(hours=1)
_LONGEST_LAG = 7  # Scheduled times by which a file may regularly follow the date in its name.


def usual_pause(arrivals: list[datetime]) -> timedelta | None:
    """The longest of its last few pauses, but not one that stands out among them. It is at least a day."""
    pauses = sorted(after - before for before, after in pairwise(arrivals[-_PAUSES - 1 :]))
    usual = max((pause for pause in pauses if pause <= 4 * median_low(pauses)), default=None)
    return usual and max(usual, timedelta(days=1))


def arrivals_of(known: Iterable[Delivery], at: datetime) -> list[datetime]:
    return sorted({delivery.received_at for delivery in known if delivery.received_at and delivery.received_at <= at})


def first_sent(known: list[Delivery]) -> dict[str, datetime]:
    """For each delivery, when the first version of its file was written."""
    first: dict[tuple[str, str], datetime] = {}
    for delivery in sorted(known, key=lambda delivery: delivery.modified_at):
        first.setdefault((delivery.file_id, delivery.batch), delivery.modified_at)
    return {delivery.delivery: first[delivery.file_id, delivery.batch] for delivery in known}


@lru_cache(maxsize=16)
def _scheduled(schedule: str, zone: tzinfo, since: datetime, until: datetime) -> list[datetime]:
    """From the last time before `since` to the first after `until`, in UTC."""
    start = next(CronSim(schedule, since.astimezone(zone), reverse=True))
    found = [start.astimezone(UTC)]
    for moment in CronSim(schedule, start):
        found.append(moment.astimezone(UTC))
        if moment > until:
            break
    return found


class Timetable:
    """Matches one supplier's deliveries to its scheduled times. A retracted or failed file has come, too."""

    def __init__(self, feed: Feed, known: list[Delivery], at: datetime) -> None:
        self._feed, self._at, self._zone = feed, at, feed.contract.zone
        self._grace = times.duration(feed.expect.grace)
        self._received = {
            delivery.delivery: moment
            for delivery in known
            if (moment := delivery.received_at) and moment.year > 1970 and moment <= at
        }
        self._sent, self._times = first_sent(known), list[datetime]()
        if feed.expect.schedule and self._received:
            since = min(self._received.values()).astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
            self._times = _scheduled(feed.expect.schedule, self._zone, since, at)

    @lazy
    def _is_dated(self) -> bool:
        """Whether names have a date and no time of day."""
        return self._feed.contract.timed_by_path and not re.search("%[HIs]", self._feed.contract.received_at)

    @lazy
    def _places(self) -> dict[str, int]:
        """For each delivery, the place in `_times` of the time that it is for."""
        if not self._times:
            return {}
        return self._by_date() if self._is_dated else self._by_time()

    def _nearest(self, moment: datetime) -> int:
        after = bisect_left(self._times, moment)
        around = (place for place in (after - 1, after) if 0 <= place < len(self._times))
        return min(around, key=lambda place: abs(self._times[place] - moment))

    def _by_date(self) -> dict[str, int]:
        """A file is for the first time from its date on; or a later one, if files regularly follow their dates."""
        places = {delivery: bisect_left(self._times, date) for delivery, date in self._received.items()}
        recent = sorted(places, key=places.__getitem__)[-_PAUSES:]
        [(lag, count)] = Counter(
            self._nearest(self._sent[delivery]) - places[delivery] for delivery in recent
        ).most_common(1)
        lag = lag if 0 < lag <= _LONGEST_LAG and count >= max(3, len(recent) * 2 // 3) else 0
        on_its_day = {
            delivery
            for delivery, place in places.items()
            if self._times[place] - self._received[delivery] < timedelta(1)
        }
        # Among files that are dated on the scheduled days, one from another day is an extra.
        counting = on_its_day if 2 * len(on_its_day) > len(places) else places
        return {delivery: places[delivery] + lag for delivery in counting if places[delivery] + lag < len(self._times)}

    def _by_time(self) -> dict[str, int]:
        """A file is for the last time before it.

        It is for the next one if it is a little early, or if it is nearer to that and the last has been met.
        """
        arrivals = sorted(set(self._received.values()))
        usual = min(median_low(moment - self._times[self._nearest(moment)] for moment in arrivals), timedelta(0))
        place_of, met = {}, set[int]()
        for moment in arrivals:
            place = min(bisect_right(self._times, moment) - 1, len(self._times) - 2)
            gap, early_by = self._times[place + 1] - self._times[place], self._times[place + 1] - moment
            if early_by < gap / 4 - usual or (early_by < gap / 2 and (place in met or not met)):
                place += 1
            met.add(place)
            place_of[moment] = place
        return {delivery: place_of[moment] for delivery, moment in self._received.items()}

    def due(self, delivery: Delivery) -> datetime | None:
        """The scheduled time that it is for."""
        place = self._places.get(delivery.delivery)
        return None if place is None else self._times[place]

    def is_late(self, delivery: Delivery) -> bool:
        due = self.due(delivery)
        return bool(due and self._sent[delivery.delivery] - due > max(self._grace, _LEAST_GRACE))

    @lazy
    def gaps(self) -> list[list[datetime]]:
        """Each run of scheduled times that are past their grace and have no delivery, in the feed's zone."""
        met = set(self._places.values())
        days_met = {self._times[place].astimezone(self._zone).date() for place in met} if self._is_dated else set()
        found: list[list[datetime]] = [[]]
        for place in range(min(met, default=len(self._times)), len(self._times)):
            moment = self._times[place].astimezone(self._zone)
            if place in met or moment.date() in days_met:
                found.append([])
            elif self._times[place] + self._grace <= self._at and moment.date() not in self._feed.expect.skip:
                found[-1].append(moment)
        self.is_overdue_now = bool(found[-1])
        return list(filter(None, found))

    def next_deadline(self) -> datetime | None:
        """The first time after `at` at which a delivery could become overdue."""
        deadlines = (moment + self._grace for moment in self._times)
        return next((deadline for deadline in deadlines if deadline > self._at), None)
