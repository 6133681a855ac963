"""The real Appium server and its real drivers, over stubs of the devices."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.bridges.bridged import free_port
from tests.bridges.fake_programs import Phone, installed, serving
from tests.support import PATIENCE_S, ROOT, wait_until

FOLDER = ROOT / ".appium"
PROGRAM = FOLDER / "node_modules/appium/index.js"
NODE = shutil.which("node")


class _DeviceRequest(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        value = {"ready": True, "sessionId": "s1", "capabilities": {}}
        if self.path.endswith("/simulatedLocation"):
            self.server.is_asked = True
            self.server.may_answer.wait()
            self.server.heard.append([self.command, *json.loads(body or "{}").values()])
            value = {"latitude": 0, "longitude": 0} if self.command == "GET" else None
        reply = json.dumps({"sessionId": "s1", "value": value}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


class DeviceServer(ThreadingHTTPServer):
    """Stands in for the server that a driver runs on its device: UiAutomator2's, or WebDriverAgent."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _DeviceRequest)
        self.heard = []
        self.is_asked = False
        self.may_answer = threading.Event()
        self.may_answer.set()


class DrivenPhone(Phone):
    """Also answers the many other things that Appium asks of adb, mostly with silence."""

    def __init__(self):
        super().__init__()
        self.console = []
        self.system_port = free_port()
        self.session_ended = threading.Event()

    def adb(self, pid, words):
        words = words[2:] if words[0] == "-P" else words
        match words:
            case ["devices", *_] | ["-s", _, "devices", *_]:
                return super().adb(pid, ["devices"])
            case ["-s", _, "shell"]:
                return super().adb(pid, words)
            case ["-s", _, "emu", *command]:
                self.console.append(" ".join(command))
                return 0, "OK"
            case ["-s", _, "shell", "getprop", "ro.build.version.release"]:
                return 0, "14"
            case ["-s", _, "shell", "am", "instrument", *_]:
                with serving(DeviceServer(self.system_port)):
                    self.session_ended.wait()
            case ["-s", _, "shell", *command]:
                code, output = self.run(command, self.uid)
                return (0, "") if code == 127 else (code, output)
        return 0, ""


class Server:
    def __init__(self, url, phone):
        self.url = url
        self.phone = phone

    @contextmanager
    def session(self, platform, **capabilities):
        wanted = {"platformName": platform} | {f"appium:{name}": value for name, value in capabilities.items()}
        reply = httpx.post(
            f"{self.url}/session", json={"capabilities": {"alwaysMatch": wanted}}, timeout=4 * PATIENCE_S
        )
        assert reply.is_success, reply.text
        url = f"{self.url}/session/{reply.json()['value']['sessionId']}"
        try:
            yield url
        finally:
            httpx.delete(url, timeout=PATIENCE_S)

    @contextmanager
    def android(self, serial, **capabilities):
        """A session on a phone that is as Appium's usual preparation leaves it."""
        self.phone.__init__()
        self.phone.devices = {serial: "device"}
        self.phone.modes = {"io.appium.settings": "allow"}
        self.phone.granted = {f"android.permission.ACCESS_{kind}_LOCATION" for kind in ("FINE", "BACKGROUND")}
        skipped = ["skipDeviceInitialization", "skipServerInstallation", "skipUnlock", "skipLogcatCapture", "noReset"]
        capabilities |= dict.fromkeys(skipped, True) | {"udid": serial, "systemPort": self.phone.system_port}
        try:
            with self.session("Android", automationName="UiAutomator2", **capabilities) as url:
                yield url
        finally:
            self.phone.session_ended.set()

    @contextmanager
    def iphone(self, **capabilities):
        """A session, and the stub of its WebDriverAgent."""
        capabilities |= {"udid": "00008110-000A", "platformVersion": "18.0", "skipLogCapture": True, "noReset": True}
        with serving(DeviceServer()) as agent:
            capabilities["webDriverAgentUrl"] = f"http://127.0.0.1:{agent.server_port}"
            with self.session("iOS", automationName="XCUITest", **capabilities) as url:
                yield url, agent


@contextmanager
def appium_server(home):
    """`home` stands in for the user's, because Appium empties the emulator's token file there."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "ANDROID_HOME": str(home / "kit")}
    command = [NODE, PROGRAM, "--address", "127.0.0.1", "--port", str(port)]

    def is_ready():
        assert process.poll() is None, (home / "appium.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/status").is_success

    with ExitStack() as stack:
        phone = stack.enter_context(installed(DrivenPhone(), home / "kit/platform-tools"))
        log = stack.enter_context((home / "appium.log").open("w"))
        process = stack.enter_context(subprocess.Popen(command, cwd=FOLDER, env=environment, stdout=log, stderr=log))
        stack.callback(process.kill)
        for _ in range(3):  # It loads hundreds of modules, which is slow on a busy machine.
            with suppress(AssertionError):
                wait_until(is_ready)
        wait_until(is_ready)
        yield Server(url, phone)
