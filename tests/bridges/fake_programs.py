"""Stand-ins for `adb` with a phone and for `xcrun` with simulators, which cannot run here.

Each program is a script that hands its arguments to an object in the test. The phone's shell is a real one: mksh, as on
Android, where that is installed. The commands follow AOSP's LocationShellCommand, AppOpsService and
ActivityManagerShellCommand, and the LocationService of Appium's Settings app, also in how they fail.
"""

import json
import os
import re
import shlex
import shutil
import signal
import socketserver
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

BASH = shutil.which("bash")
SHELL = shutil.which("mksh") or shutil.which("sh")
NUMBER = r"(-?\d+(?:\.\d+)?)"
PROVIDERS = ["gps", "network", "fused"]
SHELL_UID = "2000"
APP = "io.appium.settings"
SERVICE = f"{APP}/.LocationService"
# The reply is an exit code and then the output, or else a line for the script to run.
SCRIPT = """#!{bash}
exec 3<>/dev/tcp/127.0.0.1/{port}
printf '%s\\0' $$ "${{0##*/}}" "$@" >&3; echo >&3
read -r code <&3
[[ $code == exec* ]] && eval "$code 3>&-"
while IFS= read -r line; do echo "$line" >&$((code ? 2 : 1)); done <&3
exit $code
"""


class _Call(socketserver.StreamRequestHandler):
    def handle(self):
        pid, *words = self.rfile.readline().decode().split("\0")[:-1]
        code, output = self.server.fake.call(int(pid), words)
        with suppress(OSError):
            self.wfile.write("".join(f"{line}\n" for line in [code, *output.splitlines()]).encode())


@contextmanager
def serving(server):
    server.daemon_threads = True
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def installed(fake, folder):
    """Write the fake's programs into `folder`."""
    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Call)) as server:
        server.fake = fake
        fake.folder = Path(folder).resolve()
        fake.folder.mkdir(parents=True)
        for name in fake.programs:
            (fake.folder / name).write_text(SCRIPT.format(bash=BASH, port=server.server_address[1]))
            (fake.folder / name).chmod(0o755)
        yield fake


class Phone:
    programs = ("adb", "am", "appops", "cmd", "dumpsys", "getprop", "id", "pm", "sleep", "su")

    def __init__(self, **settings):
        self.devices = {"R58M": "device"}
        self.api = 34
        self.uid = SHELL_UID
        self.has_su = True
        self.is_location_on = True
        self.is_locked = False
        self.refused_lat = None
        self.decimal_mark = "."
        self.masks_places = False
        # Stored modes of the mock permission, by user or package. Without one it is "deny".
        self.modes = {}
        # Whether each test provider is enabled, and the fixes that each provider has handed on.
        self.providers = {}
        self.fixes = {name: [] for name in PROVIDERS}
        self.app_version = "8.0.9"
        self.granted = set()
        self.is_service_running = False
        self.is_app_blocked = False
        self.shells = []
        self.commands = []
        # A fix waits until this is set.
        self.may_answer = threading.Event()
        self.may_answer.set()
        vars(self).update(settings)

    @property
    def is_untouched(self):
        return not (self.providers or self.modes or self.is_service_running)

    def lose_power(self):
        self.devices = {}
        for pid in self.shells:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)

    def call(self, pid, words):
        return self.adb(pid, words[1:]) if words[0] == "adb" else self.run(words, self.uid)

    def adb(self, pid, words):
        if words == ["devices"]:
            return 0, "\n".join(["List of devices attached", *map("\t".join, self.devices.items())])
        if len(words) != 3 or words[::2] != ["-s", "shell"]:
            return 1, "adb: unknown command"
        if self.devices.get(words[1]) != "device":
            return 1, f"adb: device '{words[1]}' not found"
        self.shells.append(pid)
        start_shell = f"PATH={shlex.quote(str(self.folder))} exec {SHELL}"
        return f"exec {shlex.join([BASH, '-c', start_shell])}", ""

    def run(self, words, uid):
        self.commands.append(words)
        match words:
            case ["getprop", "ro.build.version.sdk"]:
                return 0, str(self.api)
            case ["id", "-u"]:
                return 0, uid
            case ["sleep", _]:
                return 0, ""
            case ["su", "shell", *command] if uid == "0" and self.has_su:
                return self.run(command, SHELL_UID)
            case ["appops", "get", who, "android:mock_location"]:
                if who not in self.modes:
                    return 0, "No operations.\nDefault mode: deny"
                prefix = "Uid mode: " if who.isdigit() else ""
                return 0, f"{prefix}MOCK_LOCATION: {self.modes[who]}"
            case ["appops", "set", who, "android:mock_location", ("allow" | "ignore" | "deny" | "default") as mode]:
                if self.is_locked:
                    return 255, "java.lang.SecurityException: uid 2000 does not have MANAGE_APP_OPS_MODES."
                self.modes[who] = mode
                if mode == "deny":
                    del self.modes[who]
                return 0, ""
            case ["cmd", "location", *_] if self.api < 30:
                return 0, "No shell command implementation."
            case ["cmd", "location", "is-location-enabled"]:
                return 0, json.dumps(self.is_location_on)
            case ["cmd", "location", "providers", action, name, *options] if self.api >= 31:
                return self.provider_command(uid, action, name, " ".join(options))
            case ["dumpsys", "location"]:
                return 0, "\n".join(["Location Manager State:", "0", *map(self.describe, PROVIDERS)])
            case ["dumpsys", "activity", "services", name] if name == SERVICE:
                return 0, f"  * ServiceRecord{{7d2 u0 {SERVICE}}}" if self.is_service_running else "  (nothing)"
            case ["dumpsys", "package", name] if name == APP:
                if not self.app_version:
                    return 0, f"Unable to find package: {APP}"
                return 0, f"    versionName={self.app_version}"
            case ["pm", "path", name] if name == APP:
                return (0, f"package:/data/app/{APP}/base.apk") if self.app_version else (1, "")
            case ["pm", "grant", name, permission] if name == APP and self.app_version:
                if self.api < 29 and "BACKGROUND" in permission:
                    return 255, f"java.lang.IllegalArgumentException: Unknown permission: {permission}"
                self.granted.add(permission)
                return 0, ""
            case ["am", "start-foreground-service", *intent] if SERVICE in intent and self.api >= 26:
                return self.start_service(dict(re.findall(r"(?:--es|-e) (\w+) (\S+)", " ".join(intent))))
            case ["am", "stopservice", name] if name == SERVICE:
                was_running = self.is_service_running
                self.is_service_running = False
                if was_running and self.modes.get(APP) == "allow":
                    self.providers = {}
                return 255, "Service stopped" if was_running else "Service not stopped: was not running."
        return 127, f"/system/bin/sh: {words[0]}: inaccessible or not found"

    def provider_command(self, uid, action, name, options):
        mode = self.modes.get(uid, "deny")
        if mode == "deny":
            return 255, f"java.lang.SecurityException: android from uid {uid} not allowed to perform MOCK_LOCATION"
        if mode != "allow":
            return 0, ""
        location = re.fullmatch(f"--location {NUMBER},{NUMBER} --accuracy {NUMBER}", options)
        if (action, options) == ("add-test-provider", ""):
            self.providers[name] = False
        elif (action, options) == ("remove-test-provider", ""):
            self.providers.pop(name, None)
        elif name not in self.providers:
            return 255, f"java.lang.IllegalArgumentException: {name} provider is not a test provider"
        elif (action, options) == ("set-test-provider-enabled", "true"):
            self.providers[name] = True
        elif action == "set-test-provider-location" and location:
            if float(location[1]) == self.refused_lat:
                return 255, "Exception occurred while executing 'providers':\njava.lang.IllegalArgumentException: no"
            self.hand_on(name, dict(zip(["latitude", "longitude", "accuracy"], location.groups(), strict=True)))
        else:
            return 255, f"java.lang.IllegalArgumentException: Received unexpected option: {options}"
        return 0, ""

    def start_service(self, extras):
        """Whatever goes wrong inside the app, `am` succeeds."""
        if not self.app_version:
            return 255, "Error: Not found; no service started."
        may_mock = self.modes.get(APP) == "allow" and not self.is_app_blocked
        if may_mock and not self.is_service_running:
            self.providers = dict.fromkeys(PROVIDERS, True)
        needed = ["FINE", "BACKGROUND"] if self.api >= 34 else ["FINE"]
        self.is_service_running = all(f"android.permission.ACCESS_{kind}_LOCATION" in self.granted for kind in needed)
        if may_mock and self.is_service_running:
            for name in self.providers:
                self.hand_on(name, extras)
        return 0, f"Starting service: Intent {{ cmp={SERVICE} (has extras) }}"

    def hand_on(self, name, fields):
        self.may_answer.wait()
        if self.providers[name] and self.is_location_on:
            self.fixes[name].append({key: float(value) for key, value in fields.items()})

    def describe(self, name):
        if name not in self.providers or not self.fixes[name]:
            return f"    {name} provider:\n      last location=null"
        last = self.fixes[name][-1]
        if self.masks_places:
            place = f"{last['latitude']:.0f}****** , {last['longitude']:.0f}******"
        else:
            place = f"{last['latitude']:.6f},{last['longitude']:.6f}".replace(".", self.decimal_mark)
        elapsed = f"+7h1m2s{len(self.fixes[name])}ms"
        return f"    {name} provider [mock]:\n      last location=Location[{name} {place} hAcc=5.0 et={elapsed} mock]"


class Simulators:
    programs = ("xcrun",)

    def __init__(self, **settings):
        # The system of each booted simulator, by its UDID.
        self.devices = {"A": "iOS"}
        self.xcode = 15
        self.refused_lat = None
        self.events = []
        vars(self).update(settings)

    @property
    def is_untouched(self):
        return not self.events or self.events[-1][0] == "clear"

    def call(self, _, words):
        match words[1:]:
            case ["simctl", "list", "devices", "booted", "-j"]:
                runtimes = {}
                for udid, system in self.devices.items():
                    entry = {"udid": udid, "name": f"{system} device", "state": "Booted"}
                    runtimes.setdefault(f"com.apple.CoreSimulator.SimRuntime.{system}-17-0", []).append(entry)
                return 0, json.dumps({"devices": runtimes}, indent=2)
            case ["simctl", "location", udid, *action] if self.xcode >= 14:
                found = re.fullmatch(f"set {NUMBER},{NUMBER}", " ".join(action))
                if udid not in self.devices:
                    return 148, f"Invalid device: {udid}"
                if action == ["clear"]:
                    self.events.append(["clear", udid])
                elif found and float(found[1]) != self.refused_lat:
                    self.events.append(["fix", udid, *map(float, found.groups())])
                else:
                    return 1, f"Invalid latitude,longitude pair: {action[1:]}"
                return 0, ""
        return 1, f"Unrecognized subcommand: {words[2]}"
