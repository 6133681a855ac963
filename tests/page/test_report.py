"""The page as a file, in a real browser."""

import itertools
import math
import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import scproxy
from tests.page.recordings import MISSPELLED, PAGE, RECORDING, REFUSAL, drive, north, report, write
from tests.page.visitor import tile_server
from tests.support import HOSTILE, LOSS, PING, fix, plan, run, write_recording, write_scenario

EAST_30_M = {"offset": {"target": "position", "east": 30}}


def test_the_charts_the_map_and_the_exchanges_share_one_cursor(visit):
    tester = visit(report(drive()))
    tester.tab("Exchanges")
    tester.go_to(3.6)
    assert tester.values("latitude") == ["48.000360"]
    assert tester.values("speed") == ["3.600"]
    assert tester.values("gyroscope z") == ["0.0670"]
    assert tester.texts("#scroller [aria-selected=true]") == ["3.250 s #1 gyroscope 0, 0, 0.06 ok 2.00 ms"]
    there = tester.phone

    tester.point_at(0.5)  # The page is from -8 to 20 s.
    assert tester.cursor == pytest.approx(6, abs=0.1)
    assert tester.phone[1] < there[1] - 20
    tester.page.mouse.move(0, 0)
    assert tester.cursor == 3.6

    tester.go_to(13)
    assert tester.values("latitude") == ["lost"]
    tester.go_to("-5")
    assert tester.cursor == 8
    tester.page.mouse.click(*there)
    assert tester.cursor == pytest.approx(3.6, abs=0.1)

    tester.page.select_option("#only", "location")
    tester.page.fill("#search", "Refused")
    assert tester.texts("#exchange-count") == ["1"]
    tester.page.fill("#search", "")
    tester.page.select_option("#only", "trouble")
    tester.settle()
    tester.page.get_by_role("option", name="refused").click()
    assert tester.cursor == 5.5
    assert "no such field" in tester.texts("#exchange")[0]
    assert tester.requests == [PAGE.resolve().as_uri()]


def test_zooming_a_chart_zooms_the_axes_the_map_and_the_lists(visit):
    tester = visit(report(drive()))
    scale = tester.texts(".leaflet-control-scale")
    assert tester.y_axis("speed") == [19, 0]

    tester.drag(10.1 / 28, 12.1 / 28)
    assert tester.y_axis("speed") == pytest.approx([4.1, 2.1], abs=0.1)
    assert tester.texts(".leaflet-control-scale") != scale
    assert tester.texts("#exchange-count") == ["6"]
    assert tester.texts("#event-rows li:not(.outside)") == []

    tester.page.keyboard.press("0")
    assert tester.y_axis("speed") == [19, 0]
    tester.page.set_viewport_size({"width": 1000, "height": 700})
    tester.page.wait_for_function(
        "() => [...document.querySelectorAll('canvas')].every(each => each.hidden || each.width === each.clientWidth)"
    )


def test_each_event_has_its_time_and_place_and_a_pin_of_its_own(visit):
    tester = visit(report(drive()))
    opened, logged_in, error, warning, loss, note = tester.events
    assert opened == "-6.000 s app opened no position"
    assert logged_in == "-3.000 s logged in no position"
    assert re.match(r'5\.500 s error .*48\.000550, 11\.000000 command .*"lon".* reply .*no such field', error)
    assert warning.startswith("7.500 s warning")
    assert loss == "12.000 s Signal lost for 3 s 48.001100, 11.000000 last fix"
    assert note == "12.000 s tunnel 48.001100, 11.000000 last fix"

    pins = {pin.get_attribute("class"): pin for pin in tester.page.locator("#pins button").all()}
    boxes = [pin.bounding_box() for pin in pins.values()]
    corners = [(box["x"], box["y"]) for box in boxes]
    assert len(corners) == 4
    assert min(math.dist(a, b) for a, b in itertools.combinations(corners, 2)) > 19
    colour = "pin => getComputedStyle(pin).color"
    assert pins["sign error"].evaluate(colour) != pins["sign warning"].evaluate(colour)

    pins["sign warning"].click()
    assert tester.cursor == 7.5
    tester.press("app opened")
    assert tester.cursor == -6
    assert tester.values("reply time") == ["2.000"]


def test_an_event_selects_its_own_command_among_those_that_share_a_time(visit):
    steps = [(1, fix(48)), (1, MISSPELLED, REFUSAL), (1, "hunt: this one"), (1, fix(48.5)), (1, fix(49)), (2, fix(49))]
    tester = visit(report(write(RECORDING, (0, PING), *steps)))

    for event, command in [("hunt: this one", "48.5"), ("misspelled-field", '"lon"')]:
        tester.tab("Events")
        tester.press(event)
        tester.tab("Exchanges")
        assert command in tester.texts("#scroller [aria-selected=true]")[0]


def test_a_faulted_recording_beside_a_scenario_and_as_the_second_source(visit):
    scproxy.mutate(drive(), "faulted.jsonl", plan(EAST_30_M, start=2, duration=2))
    scproxy.convert(RECORDING, "run.json")
    tester = visit(report("run.json", "faulted.jsonl"))
    assert tester.texts("#legend button") == ["run.json", "faulted.jsonl", "original of faulted.jsonl"]
    theirs = "\n".join(event for event in tester.events if "faulted.jsonl" in event)
    for expected in ("Fault fault for 2 s", "Signal lost", "no such field", "Worst position difference: 30.00 m"):
        assert expected in theirs

    tester.press("Worst position")
    assert 2 <= tester.cursor <= 4
    assert tester.values("longitude") == ["11.000000", "11.000403", "11.000000"]
    tester.page.get_by_role("button", name="run.json", exact=True).click()
    assert tester.values("longitude") == ["11.000403", "11.000000"]


def test_the_row_the_chart_and_the_readout_give_one_worst_distance(visit):
    scproxy.mutate(north(duration=2500), "noisy.jsonl", scproxy.Faults(noise=5, drop=0.3, seed=8))
    expected = scproxy.diff("noisy.jsonl", scproxy.load("noisy.jsonl", original=True)).fields["position"].max_error
    worst = f"{expected:.2f}"
    tester = visit(report("noisy.jsonl"))

    assert f"difference: {worst} m" in tester.event("Worst position")
    tester.press("Worst position")
    assert tester.values("distance apart") == [worst]
    for _ in range(3):
        assert tester.y_axis("distance apart")[0] == float(worst)
        tester.page.keyboard.type("+++")


def test_an_original_moves_with_what_was_sent(visit):
    scproxy.mutate(drive(), "faulted.jsonl", plan(EAST_30_M, duration=2))
    tester = visit(report("faulted.jsonl", move_to=(48, 20)))
    assert tester.values("longitude") == ["20.000000", "19.999597"]
    tester.page.keyboard.press("End")
    assert tester.values("longitude") == ["19.999597", "19.999597"]


def test_a_part_says_so_and_keeps_the_times_of_the_whole(visit):
    tester = visit(report(drive(), start=10, end=16))
    assert tester.texts("#banner")[0].startswith("This is a part of run.jsonl: from 10 s to 16 s of its 20 s.")
    assert tester.cursor == 10
    assert tester.values("speed") == ["10.000"]
    assert tester.texts("#event-rows li:not(.outside) time") == ["12.000 s", "12.000 s"]
    assert tester.texts("#exchange-count") == ["17"]
    tester.tab("Summary")
    assert "commands 17" in tester.texts("#summary")[0]

    tester = visit(report(RECORDING, start=13, end=14))
    assert tester.texts("#event-rows .where") == ["outside this part"] * 3
    assert tester.events[-1].startswith("12.000 s Signal lost for 3 s")


def test_two_phones_that_meet_are_measured_where_they_are_shown(visit):
    for name, (first, last) in {"north.json": (48, 48.01), "south.json": (48.01, 48)}.items():
        keyframes = [{"at_s": 0, "location": {"lat": first}}, {"at_s": 1200, "location": {"lat": last}}]
        write_scenario(Path(name), keyframes, duration=1200)
    tester = visit(report("north.json", "south.json"))
    assert tester.y_axis("distance apart") == [1111.95, 0]
    for typed, cursor, apart in [("10:00", 600, "0.00"), ("+5m", 900, "555.98"), ("-900", 0, "1111.95")]:
        tester.go_to(typed)
        assert tester.cursor == cursor
        assert tester.values("distance apart") == [apart]
    tester.go_to(7200)
    assert tester.cursor == 0
    assert tester.texts("#toast") == ["7200 is past the end, at 1200 s."]

    tester.sees("#overlay").to_be_hidden()
    tester.page.keyboard.press("m")
    tester.enter("#marked-place", "48°00'03.6\"N 11°00'00\"E")
    assert tester.values("distance to the mark") == ["111.20", "1000.76"]
    tester.sees("#overlay").to_be_visible()

    tester.go_to(1100)
    assert tester.page.locator("#time").evaluate("box => box.scrollWidth <= box.clientWidth")
    tester.page.locator("#lanes canvas").last.dblclick()
    assert tester.cursor == 1100


def test_the_map_stays_in_the_city_of_the_phone(visit):
    fixes = [(n, fix(48 + n / 10_000, 11 if n < 20 else -3)) for n in range(40)]
    tester = visit(report(write_recording(RECORDING, fixes)))
    scale = tester.sees(".leaflet-control-scale")
    scale.to_have_text(re.compile(r"\d m"))

    tester.go_to(30)
    scale.to_have_text(re.compile(r"\d m"))
    assert tester.is_on_top(".phone.first i")
    tester.page.keyboard.press("f")
    scale.to_have_text(re.compile(r"\d km"))
    tester.page.keyboard.press("f")
    scale.to_have_text(re.compile(r"\d m"))


def test_a_plain_loss_is_one_event_and_what_happens_in_it_has_its_true_place(visit):
    fixes = [(n, fix(48 + n / 10_000, satellites=9)) for n in range(30)]
    write(RECORDING, (0, PING), *fixes, (15, "in the\ntunnel"))
    scproxy.mutate(RECORDING, "faulted.jsonl", plan({"loss": {}}, start=10, duration=10))
    tester = visit(report("faulted.jsonl"))
    assert tester.texts("#event-rows .what") == ["Signal lost for 10 s", "Fault fault for 10 s", "in the tunnel"]
    assert tester.texts("#event-rows .where")[-1] == "48.001500, 11.000000 true place, no fix"

    tester.press("Play")
    tester.press("Signal lost")
    tester.sees("#play").to_have_attribute("aria-label", "Play")
    tester.page.keyboard.press("]")
    assert tester.cursor == 10
    assert tester.texts("#event-rows [aria-current] .what") == ["Fault fault for 10 s"]


def test_when_all_was_refused_the_notes_and_findings_stay_and_markup_is_text(visit):
    path = Path("&lt;b&gt; $title.jsonl" if sys.platform == "win32" else "<img src=x onerror=alert(1)> $title.jsonl")
    write(path, (1, HOSTILE), (2, {"cmd": HOSTILE}, {"ok": False, "error": HOSTILE}))
    tester = visit(report(path))
    note, finding = tester.events
    assert note.startswith("1.000 s =1+1 </script><script>alert(1)</script><b>[red]")
    assert finding.count("<b>[red]") >= 2
    tester.tab("Exchanges")
    assert "<script>alert(1)" in tester.texts("#scroller")[0]
    assert tester.texts("h1") == [path.name]
    assert tester.page.locator("b, img").count() == 0


def test_nothing_is_squeezed_or_covered_and_it_works_by_keyboard_in_the_dark(visit):
    names = ["faulted.jsonl", "a-second-recording-with-a-very-long-name-indeed.jsonl"]
    for name in names:
        scproxy.mutate(drive(), name, plan({"override": {"target": "accuracy_m", "value": 5.5}}, start=5.5))
    tester = visit(report(*names), scheme="dark")
    page = tester.page
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 26, 34)"
    for width in (1280, 900, 640, 360):
        page.set_viewport_size({"width": width, "height": 700})
        tester.tab("Exchanges")
        assert tester.cut_off() == []
        assert page.locator("#search").bounding_box()["width"] >= 90
        for name in ("Summary", "Events"):
            tester.tab(name)
            assert tester.cut_off() == []
        assert page.locator("#lanes canvas").first.bounding_box()["width"] >= min(width - 90, 300)

    page.focus("#event-search")
    for _ in tester.events:
        page.keyboard.press("Tab")
        assert tester.is_on_top(":focus")
    for t in (5.5, 12, 0):
        tester.go_to(t)
        assert tester.is_on_top(".phone.first i")

    page.keyboard.press("m")
    map_box = page.locator("#map").bounding_box()
    assert page.locator("#marking").bounding_box()["y"] >= map_box["y"] + map_box["height"] - 1
    page.keyboard.press("Escape")

    page.focus("#overview")
    visited = []
    for key in ("ArrowRight", "ArrowRight", "]", "[", "Home", "End", "ArrowLeft"):
        page.keyboard.press(key)
        visited.append(tester.cursor)
    assert visited == [0.25, 0.75, 5.5, -3, -8, 20, 19]
    assert "latitude 48.001900 and 48.001900" in page.get_attribute("#overview", "aria-valuetext")
    page.focus("#speed")
    page.keyboard.press("Space")
    tester.sees("#axis-time").to_have_text("20.000 s")


def test_a_jump_is_not_drawn_as_travel_and_the_track_is_whole_at_the_antimeridian(visit):
    steps = [(0, 60, 179.999), (10, 60, -179.999), (10.001, 60.001, -179.999)]
    keyframes = [{"at_s": t, "location": {"lat": lat, "lng": lng}} for t, lat, lng in steps]
    tester = visit(report(write_scenario(Path("run.json"), keyframes, duration=11)))
    corners = []
    for t, _, _ in steps:
        tester.go_to(t)
        corners.append(tester.phone)
    start, turn, end = corners

    assert turn[0] - start[0] == pytest.approx(turn[1] - end[1], rel=0.01)  # Both legs are 111 m.
    assert tester.inked(start, turn) > 0.9
    assert 0.3 < tester.inked(turn, end) < 0.8
    tester.go_to(7.5)
    assert tester.values("longitude") == ["-179.999500"]


def test_a_long_run_keeps_every_sample_and_shows_what_was_sent_beside_its_original(visit):
    spike = 12_345
    samples = [(n / 50, fix(-33 + n / 1e7, accuracy_m=99.125 if n == spike else 5)) for n in range(20_000)]
    write_recording(RECORDING, samples)
    scproxy.mutate(RECORDING, "faulted.jsonl", plan({"override": {"target": "lng", "value": 12}}))
    tester = visit(report("faulted.jsonl"))
    assert tester.y_axis("accuracy") == [99.13, 5]
    tester.tab("Exchanges")
    cells = "#scroller [aria-selected=true] :is(.gist, .original)"

    tester.go_to(2)
    assert tester.texts(cells) == ["location -32.99999, 12 · accuracy_m 5", "was -32.99999, 11 · accuracy_m 5"]
    tester.go_to(spike / 50)
    assert tester.texts(cells) == ["location -32.9987655, 12, 99.125", "was -32.9987655, 11, 99.125"]


def test_the_list_of_events_goes_with_the_cursor_however_long_it_is(visit):
    fixes = [(n, fix(48 + n / 1e4)) for n in range(700)]
    notes = [(n + 0.5, f"note {n}") for n in range(700)]
    tester = visit(report(write(RECORDING, (0, PING), *fixes, *notes, (700, LOSS))))
    tester.go_to(650)
    assert tester.texts("#event-rows [aria-current] .what") == ["note 649"]
    tester.press("401 earlier")
    assert tester.texts("#event-rows li:first-child .what") == ["note 101"]

    tester.page.select_option("#kind", "loss")
    assert tester.texts("#event-rows .what") == ["Signal lost to the end"]
    tester.page.select_option("#kind", "note")
    tester.page.fill("#event-search", "Note 33")
    assert tester.texts("#event-count") == ["11"]


def test_tiles_are_fetched_only_when_asked_for_and_from_the_named_server(visit):
    with tile_server() as (url, requests):
        tester = visit(report(drive(), tiles=url))
        assert url.split("/")[2] in tester.texts("#streets")[0]
        assert requests == []
        tester.page.click("#streets")
        expect(tester.page.locator(".leaflet-tile-loaded").first).to_be_visible()
        tester.page.wait_for_function("() => [...document.images].every(image => image.complete)")
    assert all(re.fullmatch(r"/\d+/\d+/\d+\.png", path) for path, _ in requests)
    assert visit(report(RECORDING)).texts("#streets") == ["Street map from tile.openstreetmap.org"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("javascript:alert(1)//{z}/{x}/{y}", "needs http"),
        ('http://127.0.0.1"; script-src */{z}/{x}/{y}', "plain host"),
        ("http://127.0.0.1/tiles", "needs {z}"),
        ("http://127.0.0.1/{z}/{x}/{y}?key={key}", "value of {key}"),
    ],
)
def test_a_bad_tile_url_is_refused(url, cause):
    with pytest.raises(scproxy.InputError, match=re.escape(cause)):
        report(drive(), tiles=url)
    assert not PAGE.exists()


def test_the_command_writes_the_same_page_as_the_function():
    run("report", drive(), "-o", "other.html")
    assert Path("other.html").read_bytes() == report(RECORDING).read_bytes()
