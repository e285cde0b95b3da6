"""Settings for what comes after the views."""

from datetime import date, datetime
from typing import Self

from cronsim import CronSim, CronSimError
from pydantic import model_validator

from appendload.config.base import Duration, Percent, Settings, Texts


class Expect(Settings):
    schedule: str | None = None
    grace: Duration = "0s"
    skip: tuple[date, ...] = ()
    max_shrink: Percent | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            if self.schedule is not None:
                next(CronSim(self.schedule, datetime(2000, 1, 1)))
        except (CronSimError, StopIteration):
            raise ValueError('schedule must be five cron fields, such as "0 6 * * 1-5"') from None
        return self


class Aggregate(Settings):
    partition_by: str | None = None


class Api(Settings):
    relations: Texts = ()
