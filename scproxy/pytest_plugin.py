"""The fixtures `recording_proxy` and `phone`. Every pytest run loads this module, so it imports nothing of weight."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

import scproxy

if TYPE_CHECKING:
    from scproxy.api.phone_fixture import Phone
    from scproxy.api.proxy_fixture import RecordingProxy

_PHONE = pytest.StashKey["Phone"]()
# pytest-playwright's launch options, which all its browsers share, and the name of the one whose turn it is.
_LAUNCH_OPTIONS = pytest.StashKey[dict[str, Any]]()
_BROWSER_NAME = pytest.StashKey[str]()
_PORT_FLAG = "--remote-debugging-port"
_OUT_OF_STEP = "scproxy: out of step"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scproxy(platform, faults): settings for the recording_proxy fixture")


@pytest.fixture
def recording_proxy(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["RecordingProxy"]:
    """A recording proxy in front of a simulated agent. Point the client under test at its `port`."""
    from scproxy.api.proxy_fixture import RecordingProxy

    path = tmp_path_factory.mktemp("scproxy") / "recording.jsonl"
    settings = _marked_settings(request)
    faults = settings.pop("faults", None)
    with (
        scproxy.Agent(**settings) as agent,
        scproxy.Proxy(path, to=agent.address, faults=faults) as proxy,
    ):
        yield RecordingProxy(proxy, agent)


def _marked_settings(request: pytest.FixtureRequest) -> dict[str, Any]:
    marker = request.node.get_closest_marker("scproxy")
    if marker is None:
        return {}
    positional = zip(("platform", "faults"), marker.args, strict=False)
    return dict(positional, **marker.kwargs)


@pytest.fixture
def phone(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator["Phone"]:
    """`phone(source, to=page)` starts a replay. A test that fails leaves its recording and its page."""
    from scproxy.api.phone_fixture import Phone

    phone = Phone(make_folder=lambda: tmp_path_factory.mktemp("scproxy"))
    request.node.stash[_PHONE] = phone
    yield phone
    phone.end()


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, Any, None]:
    """Gives pytest-playwright's Chromium a debugging port, if any test wants a phone."""
    outcome = yield
    if outcome.excinfo:
        return
    stash = request.config.stash
    if fixturedef.argname == "browser_type_launch_args":
        stash[_LAUNCH_OPTIONS] = outcome.get_result()
    elif fixturedef.argname == "browser_name":
        stash[_BROWSER_NAME] = outcome.get_result() or "chromium"
    else:
        return

    is_phone_wanted = any("phone" in getattr(item, "fixturenames", ()) for item in request.session.items)
    if is_phone_wanted and _LAUNCH_OPTIONS in stash:
        _fit_port_flag(stash[_LAUNCH_OPTIONS], browser_name=stash.get(_BROWSER_NAME, "chromium"))


def _fit_port_flag(launch_options: dict[str, Any], browser_name: str) -> None:
    """Other browsers refuse the flag, so it is taken away again for their turn."""
    any_free_port = f"{_PORT_FLAG}=0"
    flags = [flag for flag in launch_options.get("args") or () if flag != any_free_port]
    has_port = any(flag.startswith(_PORT_FLAG) for flag in flags)
    if browser_name == "chromium" and not has_port:
        flags.append(any_free_port)
    launch_options["args"] = flags


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """The replays end with the test itself, while its browser is still open."""
    outcome = yield
    report = outcome.get_result()
    is_over = report.when == "call" or (report.when == "setup" and report.failed)
    phone = item.stash.get(_PHONE, None)
    if not (is_over and phone):
        return

    ended = phone.end()
    if ended.failures and report.passed:
        report.outcome = "failed"
        report.longrepr = "\n".join(ended.failures)
    if report.failed:
        report.sections.append(("scproxy", "\n".join([*ended.states, *phone.evidence()])))
    if ended.out_of_step:
        report.sections.append((_OUT_OF_STEP, "\n".join(ended.out_of_step)))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """pytest shows the sections of failed tests only, but a pass may be owed to what did not follow the run."""
    lines = []
    for report in terminalreporter.getreports("passed"):
        if text := dict(report.sections).get(_OUT_OF_STEP):
            lines += [f"{report.nodeid}: {line}" for line in text.splitlines()]
    if lines:
        terminalreporter.section(_OUT_OF_STEP, yellow=True)
        terminalreporter.line("\n".join(lines))
