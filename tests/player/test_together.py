"""Several replays on one clock, from Python and through a control port."""

from contextlib import contextmanager
from pathlib import Path

import pytest

import scproxy
from tests.player.helpers import DATE, GATES, YEAR_2100_MS, saved, slow_climb, target
from tests.support import Client, started


@contextmanager
def phone(source, kind="is well", at=0, capabilities=None, **options):
    """Yields a replay in lockstep, and its target."""
    options = {"speed": "max", "lockstep": True, "date": DATE} | options
    with (
        target(kind, at, capabilities=capabilities) as logging,
        scproxy.Replay(source, to=logging.port, **options) as replay,
    ):
        yield replay, logging


def watch_gaps(one, other):
    """Returns a list that gets the distance between two clocks whenever either moves."""
    gaps = []
    one.on_clock = lambda: gaps.append(abs(one.now - other.now))
    other.on_clock = one.on_clock
    return gaps


def test_runs_keep_in_step_and_one_that_has_ended_ticks_on():
    with phone(slow_climb(10)) as (short, rider), phone(GATES, "is slow") as (long, driver):
        gaps = watch_gaps(rider, driver)
        both = scproxy.together(short, long)
        for until, seconds in [(4.5, 4.5), ("gate", 20), ("gate", 40), (41, 41)]:
            both.play_until(until)
            assert rider.clocks[-1] == driver.clocks[-1] == (seconds, False)
        results = both.finish()
    assert rider.clocks[-1] == driver.clocks[-1] == (60, False)
    assert max(gaps) <= 1
    assert [result.commands_accepted for result in results] == [11, 61]
    assert all(result.ok for result in results)
    assert {seconds for seconds, running in driver.clocks if not running} == {0, 4.5, 20, 40, 41, 60}


def test_runs_take_the_latest_date_among_them():
    ahead = {"location": True, "clock": True, "unix_ms": YEAR_2100_MS}
    with phone(GATES, date=None) as (first, rider), phone(GATES, capabilities=ahead, date=None) as (second, driver):
        both = scproxy.together(first, second)
        assert rider.now == driver.now  # Already, for the pages that a test opens next.
        both.play_until(2)
        assert rider.taken_at == driver.taken_at
        assert rider.clocks[-1] == driver.clocks[-1]


def test_a_note_belongs_to_the_first_run_that_has_it():
    Path("early.route").write_text("goto 48,11\nwait 5s\nnote gate\nwait 5s\nnote home\n")
    with phone("early.route") as (short, rider), phone(GATES) as (long, _):
        both = scproxy.together(short, long)
        both.play_until("gate")
        assert rider.now == 5
        both.play_until(15)
        with pytest.raises(scproxy.InputError, match="past 5 s"):
            both.play_until("gate")
        assert rider.now == 15


def test_a_refusal_speaks_of_all_the_runs_and_not_of_one_that_has_ended():
    with phone(slow_climb(10)) as (short, _), phone(GATES) as (long, _):
        both = scproxy.together(short, long)
        both.play_until(30)
        with pytest.raises(scproxy.InputError, match="at 30 s, which is past 5 s"):
            both.play_until(5)
        with pytest.raises(scproxy.InputError, match="from 0 to 60 s"):
            both.play_until(500)
        with pytest.raises(scproxy.InputError, match="Gate"):
            both.play_until("home")


def test_a_target_that_dies_stops_play_until_but_not_the_finish_of_the_others():
    with phone(GATES, "dies", at=5) as (first, _), phone(GATES) as (second, driver):
        both = scproxy.together(first, second)
        with pytest.raises(scproxy.NetworkError, match="lost the connection"):
            both.play_until(50)
        assert driver.now <= 6
        assert [result.exit_code for result in both.finish()] == [3, 0]


def test_what_cannot_share_a_clock_is_refused():
    with phone(GATES) as (first, _), phone(GATES, date="2028-01-01") as (later, _):
        with pytest.raises(scproxy.InputError, match="same --date"):
            scproxy.together(first, later).play_until(1)
        with pytest.raises(scproxy.InputError, match="twice"):
            scproxy.together(first, first)
        with pytest.raises(scproxy.InputError, match="--lockstep"):
            scproxy.together(first, scproxy.Replay(GATES, to="sim"))
        with pytest.raises(scproxy.InputError, match="unknown note 'Home'"):
            scproxy.together(first).play_until("Home")


def test_a_control_port_steers_other_replays_along_with_its_own():
    options = ["--lockstep", "--date", DATE, "--speed", "max", "--control", 0, "--paused"]
    with (
        target() as rider,
        target() as driver,
        started("replay", saved(slow_climb(10), "short.json"), "--to", rider.port, *options) as first,
        started("replay", saved(GATES, "long.json"), "--to", driver.port, *options) as second,
        Client(first.control_port) as control,
    ):
        gaps = watch_gaps(rider, driver)
        assert "itself" in control.ask({"cmd": "together", "arg": first.control_port})["error"]
        assert control.ask({"cmd": "together", "arg": second.control_port})["ok"]
        assert control.ask({"cmd": "play_until", "arg": "Gate"})["ok"]
        assert rider.clocks[-1] == driver.clocks[-1] == (20, False)

        results = control.ask({"cmd": "finish"})["results"]
        assert [result["commands_accepted"] for result in results] == [11, 61]
        assert first.wait() == second.wait() == 0
    assert rider.now == driver.now == 60
    assert max(gaps) <= 1
