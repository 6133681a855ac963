"""One set of probes, run against plain Chromium and against our script. An app must not be able to tell them apart."""

import pytest

from tests.bridges.bridged import bridged
from tests.bridges.chrome.real_browser import needs_chromium
from tests.support import LOSS, OK, fix, wait_until

pytestmark = needs_chromium

HELPERS = """() => {
    window.ask = (options) => new Promise((done) =>
        navigator.geolocation.getCurrentPosition(done, done, { timeout: 3000, ...options }));
    window.told = (answer) => answer.coords?.latitude ?? `error ${answer.code}`;
    window.thrown = (act) => { try { act(); } catch (error) { return error.name; } };
    window.state = async (name) => (await navigator.permissions.query({ name })).state;
    window.shape = (object) => {
        const inherited = [];
        for (const key in object) inherited.push(key);
        return {
            spread: { ...object }, own: Reflect.ownKeys(object), inherited, tag: String(object),
            isInstance: object instanceof window[object.constructor.name],
            cloned: thrown(() => structuredClone(object)), posted: thrown(() => postMessage(object)),
            written: thrown(() => { "use strict"; object[inherited[0]] = 1; }),
            json: JSON.stringify(object).replace(/"timestamp":\\d+/, "timestamp"),
            byGetter: typeof Reflect.get(Object.getPrototypeOf(object), inherited[0], object),
        };
    };
}"""


class MovablePage:
    """A page, and a way to move it: by the browser's own override, or through a bridge."""

    def __init__(self, page, client):
        self.page = page
        self.context = page.context
        self.js = page.evaluate
        self._client = client
        self._session = page.context.new_cdp_session(page)
        self.js(HELPERS)

    def move(self, lat, speed=3):
        if self._client:
            assert self._client.ask(fix(lat, speed_mps=speed, bearing_deg=90)) == OK
        else:
            place = {"latitude": lat, "longitude": 11, "accuracy": 5, "speed": speed, "heading": 90}
            self._session.send("Emulation.setGeolocationOverride", place)

    def lose(self):
        if self._client:
            assert self._client.ask(LOSS) == OK
        else:
            self._session.send("Emulation.setGeolocationOverride", {})

    def watch(self, options="{}"):
        self.js("void (heard = [], note = (got) => heard.push(told(got)))")
        self.js(f"navigator.geolocation.watchPosition(note, note, {options})")

    def heard(self, last):
        wait_until(lambda: self.js("heard.at(-1)") == last)
        return self.js("heard")


def shapes(phone):
    phone.move(1)
    return phone.js("ask().then(async (position) => [position, position.coords, await ask({timeout: 0})].map(shape))")


def bad_arguments(phone):
    calls = "[[], [1], [ask, 1], [ask, null, 1]]"
    return phone.js(f"{calls}.map((given) => thrown(() => navigator.geolocation.watchPosition(...given)))")


def no_time(phone):
    phone.move(1)
    return phone.js("""async () => [
        await ask({timeout: 0}), await ask({timeout: -1}), await ask(), await ask({timeout: 0, maximumAge: 1e6}),
    ].map(told)""")


def watch_with_no_time(phone):
    phone.move(1)
    phone.watch("{timeout: 0}")
    return wait_until(lambda: phone.js("heard"))[:1]


def cached_in_a_loss(phone):
    phone.move(1)
    phone.js("ask()")
    phone.lose()
    return phone.js("async () => [await ask({maximumAge: 1e6}), await ask({maximumAge: 0})].map(told)")


def cleared(phone):
    phone.move(1)
    phone.watch()
    phone.heard(1)
    phone.js("navigator.permissions.query({name: 'geolocation'}).then((got) => { got.onchange = () => changed = 1; })")
    phone.context.clear_permissions()
    phone.heard("error 1")
    phone.page.wait_for_function("window.changed")
    phone.move(2)
    return phone.js("async () => [told(await ask()), await state('geolocation'), heard]")


def only_the_clipboard_granted(phone):
    phone.move(1)
    phone.context.clear_permissions()
    phone.context.grant_permissions(["clipboard-read"])
    return phone.js("async () => [await state('geolocation'), told(await ask()), (await ask()).message]")


def granted_again(phone):
    denied = only_the_clipboard_granted(phone)
    phone.context.grant_permissions(["geolocation"])
    return denied, phone.js("async () => [await state('geolocation'), told(await ask())]")


def heading_at_rest(phone):
    phone.move(1, speed=0)
    return phone.js("ask().then((position) => position.coords.heading)")


def between_fixes(phone):
    phone.move(1)
    phone.watch()
    phone.heard(1)
    phone.move(2)
    return phone.heard(2)


def asking_beside_a_watch(phone):
    between_fixes(phone)
    return phone.js("ask({timeout: 200}).then(told)")


def sensors_with_only_the_location_granted(phone):
    phone.context.grant_permissions(["geolocation"])
    return phone.js("""() => new Promise((done) => {
        const sensor = Object.assign(new Accelerometer(), { onactivate: () => done("active") });
        sensor.onerror = (event) => done(event.error.name);
        sensor.start();
    })""")


SAME = {
    shapes: lambda found: found[1]["spread"] == {} and found[0]["cloned"] == found[0]["posted"] == "DataCloneError",
    bad_arguments: lambda found: set(found) == {"TypeError"},
    no_time: lambda found: found == ["error 3", "error 3", 1, 1],
    watch_with_no_time: lambda found: found == ["error 3"],
    cached_in_a_loss: lambda found: found == [1, "error 2"],
    cleared: lambda found: found == ["error 1", "denied", [1, "error 1"]],
    granted_again: lambda found: found[0][:2] == ["denied", "error 1"] and found[1] == ["granted", 1],
}
# Where we differ on purpose: what Chromium's override gives, and what we give.
DIFFERENT = {
    # The specification says null, and so does a phone.
    heading_at_rest: (90, None),
    # A phone gives no error between two fixes.
    between_fixes: ([1, "error 2", 2], [1, 2]),
    # A position is held until the next value, or a paused test would hang.
    asking_beside_a_watch: ("error 3", 2),
    # Playwright denies all that it does not list, and a phone needs no permission for its sensors.
    sensors_with_only_the_location_granted: ("NotAllowedError", "active"),
}


@pytest.mark.parametrize("probe", [*SAME, *DIFFERENT], ids=lambda probe: probe.__name__)
def test_our_script_answers_as_chromium_does(browser, pages, probe):
    plain = probe(MovablePage(browser.open(pages.url + "?idle", permissions=["geolocation"]).page, client=None))
    browser.close_tabs()
    with bridged(browser.target) as client:
        ours = probe(MovablePage(browser.open(pages.url + "?idle").page, client))
    if probe in DIFFERENT:
        assert (plain, ours) == DIFFERENT[probe]
    else:
        assert ours == plain
        assert SAME[probe](ours)


def test_a_denial_is_explained_and_outlasts_a_reload(browser, pages, caplog):
    with bridged(browser.target) as client:
        listed = browser.open(pages.url + "?idle", permissions=["clipboard-read"])
        cleared = browser.open(pages.url)
        assert client.ask(fix(1)) == OK
        (message,) = caplog.messages
        assert "granted others without it" in message
        listed.page.evaluate("listen()")
        cleared.page.context.clear_permissions()
        cleared.page.reload()
        assert listed.wait_for("location") == cleared.wait_for("location") == [1]  # The code of the error.
