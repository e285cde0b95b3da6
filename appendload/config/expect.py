"""What a feed's supplier is expected to send. The two limits are those of `hold` by other names."""

from datetime import date, datetime
from typing import Self

from cronsim import CronSim, CronSimError
from pydantic import model_validator

from appendload.config.base import Count, Duration, Percent, Settings


class Expect(Settings):
    schedule: str | None = None
    grace: Duration = "0s"
    skip: tuple[date, ...] = ()
    max_shrink: Percent | None = None
    max_deletes: Count | Percent | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            if self.schedule is not None:
                next(CronSim(self.schedule, datetime(2000, 1, 1)))
        except (CronSimError, StopIteration):
            raise ValueError('schedule must be five cron fields, such as "0 6 * * 1-5"') from None
        return self
