"""The `recording_proxy` fixture. Every pytest run loads this module, so it imports nothing of weight."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from scproxy.api.testing import RecordingProxy


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scproxy(platform, faults): settings for the recording_proxy fixture")


@pytest.fixture
def recording_proxy(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["RecordingProxy"]:
    """A recording proxy in front of a simulated agent. Point the client under test at its `port`."""
    from scproxy.api.testing import open_recording_proxy

    marker = request.node.get_closest_marker("scproxy")
    path = tmp_path_factory.mktemp("scproxy") / "recording.jsonl"
    args, kwargs = (marker.args, marker.kwargs) if marker else ((), {})
    with open_recording_proxy(path, *args, **kwargs) as proxy:
        yield proxy
