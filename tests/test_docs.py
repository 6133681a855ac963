"""Runs the manual's examples, and keeps its tables in step with the code."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import scproxy
from scproxy.analysis.lint.rules import RULES
from scproxy.cli import COMMANDS
from scproxy.faults.plan import ActionItem
from tests.support import PING, ROOT, Client, encode, posix_only, run, started

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


class ShellBlock:
    """Runs the lines of one example. Each port becomes a free one, and a server runs as if in its own terminal."""

    def __init__(self, stack):
        self._stack = stack
        self._ports = {}

    def run(self, line):
        words = shlex.split(line, comments=True)
        if not words:
            return
        program, *arguments = words
        if program == "echo":
            self._send(arguments[0], port=arguments[-1])
        elif program != "scproxy":
            # Installing and benchmarking are not for the suite; `.ci/run` does the first.
            assert program in ("python3", "python"), line
        elif arguments[0] == "record" or "--control" in arguments:
            self._start_server(arguments)
        else:
            self._run_command(arguments, code=1 if "# exit 1" in line else 0)

    def _send(self, command, port):
        with Client(self._ports[port]) as client:
            assert client.finish(command.encode() + b"\n")

    def _start_server(self, arguments):
        arguments = ["0" if re.fullmatch(r"198\d\d", word) else word for word in arguments]
        is_proxy = arguments[0] == "record"
        if is_proxy and "--listen" not in arguments:
            arguments += ["--listen", "0"]
        server = self._stack.enter_context(started(*arguments))
        if is_proxy:
            self._ports["19848"] = server.port
            self._stack.callback(server.stop)
        if "--control" in arguments:
            self._ports["19850"] = server.control_port

    def _run_command(self, arguments, code):
        redirected_to = None
        if ">" in arguments:
            *arguments, _, redirected_to = arguments
        done = run(*(self._ports.get(word, word) for word in arguments), code=code)
        if redirected_to:
            Path(redirected_to).write_text(done.stdout)


def run_example(language, block):
    example = Path("example_test.py" if language == "python" else f"example.{language}")
    example.write_text(block)
    if language == "sh":
        with ExitStack() as stack:
            shell = ShellBlock(stack)
            for line in block.splitlines():
                shell.run(line)
    elif language == "python":
        runner = ["-m", "pytest"] if "def test_" in block else []
        subprocess.run([sys.executable, *runner, example], check=True)
    elif language == "jsonl":
        assert scproxy.info(example)["complete"]
    else:
        assert scproxy.validate(example).errors == []


def anchors_of(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", path.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def examples_of(path):
    """The language and the text of each that can run here. The slow browser tests run those in `js` and `py`."""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", path.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, block) for language, block in blocks if language not in ("text", "js", "py", "powershell")]


@posix_only
@pytest.mark.parametrize("path", [path for path in PAGES if examples_of(path)], ids=lambda path: path.name)
def test_the_examples_run(path):
    for folder in ("scenarios", "recordings"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("20*"))
    for language, block in examples_of(path):
        run_example(language, block)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            assert anchor in anchors_of(linked)


def lint_rules_under(heading):
    """The name and the example of each rule in that section."""
    section = page("lint.md").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^\| `(.+?)` \| (.+?) \|$", section, re.MULTILINE))


@pytest.mark.parametrize(("severity", "heading"), [("error", "Errors"), ("warning", "Warnings")])
def test_every_lint_rule_is_listed_and_its_example_raises_it(agent, severity, heading):
    examples = lint_rules_under(heading)
    assert set(examples) == {name for name, rule in RULES.items() if rule.severity == severity}
    for name, example in examples.items():
        if example.startswith("`"):
            with scproxy.Proxy(f"{name}.jsonl", to=agent.port) as proxy, Client(proxy.port) as client:
                client.finish(encode(PING) + example.split("`")[1].encode() + b"\n")
            assert [finding.rule for finding in scproxy.lint(proxy.path)] == [name]


def test_every_command_action_and_public_name_is_in_the_manual():
    for names, text in ((COMMANDS, "commands.md"), (ActionItem.model_fields, "faults.md"), (scproxy.__all__, "api.md")):
        assert [name for name in names if f"`{name}" not in page(text)] == []


def test_no_summary_of_a_command_is_cut_short(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    summaries = run("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert summaries
    assert [line for line in summaries if line.endswith("...")] == []
