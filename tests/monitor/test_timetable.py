"""Which file is for which scheduled time, and what the calendar and `check` make of it."""

import os
from datetime import datetime

import pytest
from support.site import BY_NAME, ids

from appendload.serve.page.calendar import events_of

EVENING = 'expect = { schedule = "0 18 * * *", grace = "2h" }\n'


def send(site, name, at, content=None):
    stamp = datetime.fromisoformat(at).timestamp()
    os.utime(site.write(f"in/{name}", content or ids(int(stamp))), (stamp, stamp))


def drawn(site, at):
    site.project.run()
    with site.project._session() as session:
        queries = session.feed("f")
        events = events_of(queries.feed, None, queries.deliveries, datetime.fromisoformat(at))
        return sorted((event.day.day, event.state) for event in events)


def missing(site, at):
    return [finding["message"] for finding in site.project.check(at=at) if finding["check_name"] == "missing"]


@pytest.mark.parametrize("timing", [BY_NAME, 'key = ["id"]\n'])
@pytest.mark.parametrize(("zone", "offset"), [("UTC", "Z"), ("America/New_York", "-05:00"), ("Asia/Tokyo", "+09:00")])
def test_an_evening_file_is_on_time_late_or_missing_but_never_two_of_them(site, timing, zone, offset):
    site.feed(f'{timing}timezone = "{zone}"\n{EVENING}')
    for number, at in {1: "01T17:40", 2: "02T19:30", 3: "04T07:00", 4: "04T18:05", 6: "06T18:00"}.items():
        send(site, f"2026010{number}.csv", f"2026-01-{at}{offset}")
    now = f"2026-01-07T19:00{offset}"
    assert drawn(site, now) == [
        (1, "on time"),
        (2, "on time"),
        (3, "late"),
        (4, "on time"),
        (5, "missing"),
        (6, "on time"),
    ]
    assert missing(site, now) == [f"no delivery for 2026-01-05 18:00 {zone}."]


def test_files_that_always_follow_their_date_are_on_time(site):
    site.feed(BY_NAME + 'expect = { schedule = "0 6 * * *", grace = "2h" }')
    for number in range(1, 6):
        send(site, f"2026010{number}.csv", f"2026-01-0{number + 1}T05:50Z")
    assert drawn(site, "2026-01-07T05:00Z") == [(number, "on time") for number in range(2, 7)]


def test_a_correction_is_told_from_what_it_replaced(site):
    site.feed(BY_NAME)
    send(site, "20260101.csv", "2026-01-01T08:00Z")
    site.run()
    send(site, "20260101.csv", "2026-01-01T09:00Z")
    assert drawn(site, "2026-01-01T10:00Z") == [(1, "correction"), (1, "replaced")]


def test_a_long_outage_is_one_problem_and_a_retracted_file_is_not_missing(site):
    site.feed(BY_NAME + EVENING)
    for number in (1, 2):
        send(site, f"2026010{number}.csv", f"2026-01-0{number}T18:00Z")
    site.run()
    site.project.retract("f", "20260102.csv", reason="It is wrong")
    assert missing(site, "2026-02-26T21:00Z") == [
        "no delivery for 55 scheduled times, from 2026-01-03 18:00 to 2026-02-26 18:00 UTC."
    ]


@pytest.mark.parametrize(("schedule", "after_friday"), [("0 6 * * 2-6", 1), ("0 6 * * 1-5", 3)])
def test_each_working_days_file_comes_on_the_next_morning(site, schedule, after_friday):
    site.feed(BY_NAME + f'expect = {{ schedule = "{schedule}", grace = "2h" }}')
    for number in (5, 6, 7, 8, 9, 12, 13):
        send(site, f"202601{number:02}.csv", f"2026-01-{number + (after_friday if number == 9 else 1):02}T05:54Z")
    assert {state for _, state in drawn(site, "2026-01-14T12:00Z")} == {"on time"}


def test_two_files_a_day_and_files_that_are_always_late(site):
    site.feed(BY_NAME + 'expect = { schedule = "0 6,18 * * *", grace = "2h" }')
    for name, at in {"01_am": "01T06:00", "01_pm": "01T18:00", "02_am": "02T06:00", "03_am": "03T06:00"}.items():
        send(site, f"202601{name}.csv", f"2026-01-{at}Z")
    assert [event for event in drawn(site, "2026-01-03T12:00Z") if event[1] != "on time"] == [(2, "missing")]
    site.feed(BY_NAME + 'expect = { schedule = "0 1 * * *", grace = "2h" }')
    assert {state for _, state in drawn(site, "2026-01-03T12:00Z")} == {"late"}


def test_two_files_in_each_weekly_upload_make_a_weekly_rhythm(site):
    site.feed()
    for number in (1, 8, 15, 22):
        for minute in (0, 1):
            send(site, f"{number}-{minute}.csv", f"2026-01-{number:02}T06:0{minute}Z")
    site.run()
    assert missing(site, "2026-01-28") == []


@pytest.mark.parametrize("folder", ["", "slow/"])
def test_files_that_are_always_dated_days_back_are_no_silence(site, folder):
    site.feed(BY_NAME, source='"in/{supplier}/*"' if folder else '"in/*"')
    for number in range(1, 6):
        send(site, f"{folder}2026010{number}.csv", f"2026-01-0{number + 4}T06:00Z")
        if folder:
            send(site, f"quick/2026010{number + 4}.csv", f"2026-01-0{number + 4}T06:00Z")
    site.run()
    assert site.project._problems(None, "2026-01-10T05:00Z") == []
    assert any("since 2026-01-05" in problem.message for problem in site.project._problems(None, "2026-01-13"))


def test_one_upload_of_old_files_does_not_hide_that_files_follow_their_dates(site):
    site.feed(BY_NAME + 'expect = { schedule = "0 6 * * *", grace = "1h" }')
    for number in range(1, 13):
        send(site, f"202601{number:02}.csv", f"2026-01-{number + 1}T05:00Z" if number > 10 else "2026-01-11T15:00Z")
    site.run()
    assert missing(site, "2026-01-13T12:00Z") == []


HABITS = {
    "a month's file, days early": (
        ("%Y%m", "0 9 5 * *", "05-06T12"),
        {"202601": "02-03T10", "202602": "03-04T10", "202603": "04-02T10", "202604": "05-03T10"},
    ),
    "yesterday's file, in the night": (
        ("%Y%m%d", "0 9 * * *", "01-04T12"),
        {"20260101": "01-02T01", "20260102": "01-03T01", "20260103": "01-04T01"},
    ),
    "the next day's file": (
        ("%Y%m%d", "0 13 * * 0-4", "01-12T20"),
        {"20260108": "01-07T13", "20260109": "01-08T13", "20260112": "01-11T13", "20260113": "01-12T13"},
    ),
    "the next working day's file": (
        ("%Y%m%d", "0 13 * * 1-5", "01-12T20"),
        {"20260108": "01-07T13", "20260109": "01-08T13", "20260112": "01-09T13", "20260113": "01-12T13"},
    ),
    "the last hour's file": (
        ("%Y%m%d%H", "0 * * * *", "01-01T03:50"),
        {"2026010100": "01-01T01", "2026010101": "01-01T02", "2026010102": "01-01T03"},
    ),
    "the last working day's file": (
        ("%Y%m%d", "0 18 L * *", "06-03T12"),
        {"20260331": "03-31T17", "20260430": "04-30T17", "20260529": "05-29T17"},
    ),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_of_naming_is_punctual_and_its_last_file_is_missed(site, habit):
    (pattern, schedule, now), files = HABITS[habit]
    site.feed(f'received_at = "{pattern}"\nexpect = {{ schedule = "{schedule}", grace = "30m" }}')
    *earlier, last = files
    for name in earlier:
        send(site, f"{name}.csv", f"2026-{files[name]}:00Z")
    site.run()
    assert len(missing(site, at := f"2026-{now}:00Z")) == 1
    send(site, f"{last}.csv", f"2026-{files[last]}:00Z")
    assert [state for _, state in drawn(site, at)] == ["on time"] * len(files)


def test_februarys_file_is_late_for_march_and_not_early_for_april(site):
    site.feed('received_at = "%Y%m"\nexpect = { schedule = "0 9 1 * *" }')
    for name, at in {"202512": "01-01", "202601": "02-01", "202602": "03-02"}.items():
        send(site, f"{name}.csv", f"2026-{at}T08:00Z")
    assert drawn(site, "2026-03-10T12:00Z") == [(1, "late"), (1, "on time"), (1, "on time")]


def test_a_correction_of_the_mornings_file_is_not_the_evenings(site):
    site.feed(BY_NAME + 'expect = { schedule = "0 6,18 * * *", grace = "1h" }')
    for name, at in [("01_am", "01T06"), ("01_pm", "01T18"), ("02_am", "02T06"), ("02_am", "02T13")]:
        send(site, f"202601{name}.csv", f"2026-01-{at}:00Z")
        site.run()
    assert missing(site, "2026-01-02T23:00Z") == ["no delivery for 2026-01-02 18:00 UTC."]


@pytest.mark.parametrize(("grace", "days_before", "hour"), [("2h", 0, 0), ("12h", 0, 1), ("2h", 1, 22)])
def test_a_file_that_is_always_early_for_the_evening_does_not_lead(site, grace, days_before, hour):
    site.feed(BY_NAME + f'expect = {{ schedule = "0 18 * * *", grace = "{grace}" }}')
    for number in (2, 3, 5, 6):
        send(site, f"2026010{number}.csv", f"2026-01-0{number - days_before}T{hour:02}:00Z")
    site.run()
    assert missing(site, "2026-01-06T23:00Z") == ["no delivery for 2026-01-04 18:00 UTC."]
