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


def run_shell_block(block):
    """Each port becomes a free one. A server runs until the end of its block, as if in its own terminal."""
    ports = {}
    with ExitStack() as stack:
        for line in block.splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["echo"]:
                with Client(ports[words[-1]]) as client:
                    assert client.finish(words[1].encode() + b"\n")
            elif words[:1] == ["scproxy"] and (words[1] == "record" or "--control" in words):
                arguments = ["0" if re.fullmatch(r"198\d\d", word) else word for word in words[1:]]
                server = stack.enter_context(started(*arguments, *["--listen", 0] * (words[1] == "record")))
                if words[1] == "record":
                    ports["19848"] = server.port
                    stack.callback(server.stop)
                if "--control" in words:
                    ports["19850"] = server.control_port
            elif words[:1] == ["scproxy"]:
                arguments, target = (words[1:-2], words[-1]) if ">" in words else (words[1:], None)
                done = run(*(ports.get(word, word) for word in arguments), code=int("# exit 1" in line))
                if target:
                    Path(target).write_text(done.stdout)
            else:
                # Installing and benchmarking are not for the suite; `.ci/run` does the first.
                assert not words or words[0] in ("python3", "python"), line


@posix_only
@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_examples_run_and_the_links_lead_somewhere(path):
    text = path.read_text("utf-8")
    for folder in ("scenarios", "recordings"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("20*"))
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        example = Path("example_test.py" if language == "python" else f"example.{language}")
        example.write_text(block)
        if language == "sh":
            run_shell_block(block)
        elif language == "python":
            subprocess.run([sys.executable, *["-m", "pytest"] * ("def test_" in block), example], check=True)
        elif language == "jsonl":
            assert scproxy.info(example)["complete"]
        elif language not in ("text", "js"):
            assert scproxy.validate(example).errors == []

    for target, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            assert re.search(
                rf"^#+ {anchor.replace('-', ' ')}$", linked.read_text("utf-8"), re.IGNORECASE | re.MULTILINE
            ), anchor


def test_every_lint_rule_is_listed_and_its_example_raises_it(agent):
    rows = re.findall(r"^\| `(.+?)` \| (\w+) \| (.+?) \| (.+?) \|$", page("lint.md"), re.MULTILINE)
    assert [(name, (severity, remedy)) for name, severity, _, remedy in rows] == list(RULES.items())
    for name, _, example, _ in rows:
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
