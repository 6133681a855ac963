import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.bridges.fake_programs import serving


@pytest.fixture(scope="session")
def apps(tmp_path_factory):
    """A copy of `apps/`, with its packages installed and a page built for each app."""
    if not (npm := shutil.which("npm")):
        pytest.skip("needs npm")
    folder = shutil.copytree(Path(__file__).parent / "apps", tmp_path_factory.mktemp("real") / "apps")
    subprocess.run([npm, "install", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"], cwd=folder, check=True)
    subprocess.run(["node", "build.js"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def apps_url(apps):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=apps))) as server:
        yield f"http://127.0.0.1:{server.server_port}"
