"""Which of a supplier's files is for which of its scheduled times."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from statistics import median_low

from cronsim import CronSim

from appendload import times
from appendload.config import Feed
from appendload.lazy import lazy
from appendload.ledger import Delivery

_RECENT = 12  # Deliveries.
_LEAST_GRACE = timedelta(hours=1)
_LONGEST_LAG = 62  # Days, or scheduled times.
_MOST_EARLY = 0.4  # Of the time between two. A file that comes sooner may be late for the first.
_MOST_AHEAD = _MOST_LATE = timedelta(days=14)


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
        self._known, self._sent = {delivery.delivery: delivery for delivery in known}, first_sent(known)
        self._received = {
            delivery.delivery: moment
            for delivery in known
            if (moment := delivery.received_at) and moment.year > 1970
            if moment <= (at + _MOST_AHEAD if self._sent[delivery.delivery] <= at else at)
        }
        self._times: list[datetime] = []
        if feed.expect.schedule and self._received:
            since = min(at, *self._received.values()).astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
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

    def _day(self, moment: datetime) -> date:
        return moment.astimezone(self._zone).date()

    def _step(self, place: int) -> timedelta:
        """The time since the scheduled time before this one."""
        place = max(place, 1)
        return self._times[place] - self._times[place - 1]

    def _usual_lag(self, lag_of: Callable[[str, int], int]) -> int:
        """How far files follow their names, or with a minus sign lead them. It is 0 unless most recent ones do.

        `lag_of` gives that for a delivery, and the place of the time for which it was about punctual.
        """
        recent = sorted(self._received, key=self._received.__getitem__)[-_RECENT:]
        nearest = {delivery: self._nearest(self._sent[delivery]) for delivery in recent}
        lags = defaultdict(list)
        for delivery, place in nearest.items():
            off_by, step = self._sent[delivery] - self._times[place], self._step(place)
            if -_MOST_EARLY * step <= off_by <= max(self._grace, step / 4):
                lags[place].append(lag_of(delivery, place))
        least = [min(found, key=abs) for found in lags.values()]
        enough = max(2, len(set(nearest.values())) * 2 / 3)
        for sign in (1, -1):
            if len(alike := [lag for lag in least if 0 < sign * lag <= _LONGEST_LAG]) >= enough:
                return min(alike, key=abs)
        return 0

    def _lag_in_days(self, delivery: str, place: int) -> int:
        """A file leads only if it was punctual for a time before its date. Otherwise it is early for its own."""
        sent, dated, due = self._sent[delivery], self._day(self._received[delivery]), self._times[place]
        may_lead = self._day(sent) < dated and sent - due <= max(self._grace, _LEAST_GRACE)
        lag = (self._day(due) - dated).days
        return lag if may_lead else max(lag, 0)

    def _by_date(self) -> dict[str, int]:
        """A file is for the first scheduled day from its date on, or from the day that usually goes with its date."""
        days = list(map(self._day, self._times))
        lag = self._usual_lag(self._lag_in_days)
        if lag >= 28 and self._step(len(days) - 1) >= timedelta(days=28):
            lag -= 3  # Months differ in length by up to that.
        wanted = {
            delivery: self._day(moment) + timedelta(days=lag)
            for delivery, moment in self._received.items()
            if lag < 0 or moment <= self._at
        }
        scheduled, met, by_day = set(days), set(wanted.values()), defaultdict(list)
        # Among files that are dated on the scheduled days, one from another day is early, late or an extra.
        is_dated_on_schedule = not lag and 2 * sum(day in scheduled for day in wanted.values()) >= len(wanted)
        for delivery, day in wanted.items():
            place = bisect_left(days, day)
            is_early = place < len(days) and days[place] - day <= self._step(place) / 4
            if day not in scheduled and (lag < 0 or (is_dated_on_schedule and not is_early)):
                place -= 1
                if place < 0 or days[place] in met or day - days[place] > _MOST_LATE:
                    continue
            if place < len(days):
                by_day[days[place]].append(self._known[delivery])
        return self._within_days(by_day, days)

    def _within_days(self, by_day: dict[date, list[Delivery]], days: list[date]) -> dict[str, int]:
        """With a file for each time of a day, they go in order. Otherwise each is for the time nearest its writing.

        A later version counts for a later time only where one file is written again for each.
        """
        places: dict[str, int] = {}
        has_own_files = False
        for day, deliveries in sorted(by_day.items()):
            of_day = range(bisect_left(days, day), bisect_right(days, day))
            in_order = sorted(deliveries, key=lambda delivery: (self._sent[delivery.delivery], delivery.file))
            files = list(dict.fromkeys(delivery.file_id for delivery in in_order))
            has_own_files |= len(files) == len(of_day) > 1
            for delivery in deliveries:
                written = self._sent[delivery.delivery] if has_own_files else delivery.modified_at
                nearest = min(max(self._nearest(written), of_day[0]), of_day[-1])
                places[delivery.delivery] = (
                    of_day[files.index(delivery.file_id)] if len(files) == len(of_day) else nearest
                )
        return places

    def _by_time(self) -> dict[str, int]:
        """A file is for the last time before it, or for a later one if files usually follow their names.

        It is for the next one if it is a little early, or if it is nearer to that and the last has been met.
        """
        received = {delivery: moment for delivery, moment in self._received.items() if moment <= self._at}
        if not (arrivals := sorted(set(received.values()))):
            return {}
        usual = min(median_low(moment - self._times[self._nearest(moment)] for moment in arrivals), timedelta(0))
        place_of, met = {}, set[int]()
        for moment in arrivals:
            place = min(bisect_right(self._times, moment) - 1, len(self._times) - 2)
            gap, early_by = self._times[place + 1] - self._times[place], self._times[place + 1] - moment
            if early_by < gap / 4 - usual or (early_by < gap / 2 and (place in met or not met)):
                place += 1
            met.add(place)
            place_of[moment] = place
        lag = 0
        if self._feed.contract.timed_by_path:
            lag = max(self._usual_lag(lambda delivery, place: place - place_of.get(self._received[delivery], place)), 0)
        return {delivery: min(place_of[moment] + lag, len(self._times) - 1) for delivery, moment in received.items()}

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
        found: list[list[datetime]] = [[]]
        for place in range(min(met, default=len(self._times)), len(self._times)):
            moment = self._times[place].astimezone(self._zone)
            # When the clocks go back, no name tells the second of two like hours from the first.
            if place in met or (moment.fold and self._feed.contract.timed_by_path):
                found.append([])
            elif self._times[place] + self._grace <= self._at and moment.date() not in self._feed.expect.skip:
                found[-1].append(moment)
        return list(filter(None, found))

    @property
    def is_overdue_now(self) -> bool:
        """Whether nothing has come since the last gap."""
        return bool(self.gaps) and self.gaps[-1][-1] > self._times[max(self._places.values())]

    def next_deadline(self) -> datetime | None:
        """The first time after `at` at which a delivery could become overdue."""
        deadlines = (moment + self._grace for moment in self._times)
        return next((deadline for deadline in deadlines if deadline > self._at), None)
