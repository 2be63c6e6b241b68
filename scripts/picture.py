"""Rewrites docs/pool.svg from a real run in a real terminal: a goal, then a reviewed branch.

agentgen, Claude Code, git and the project's tests are real. The model is the tests' scripted
one, so the times and the costs in the picture say nothing about a real model's.
"""

import io
import json
import re
import sys
import tempfile
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from harness.machine import AGENTGEN, Machine  # noqa: E402
from harness.model import Call, Model  # noqa: E402
from harness.screen import Screen, wait_until  # noqa: E402
from pool.support import DONE, REVIEWING, bash, worktree_of, write  # noqa: E402

COLUMNS = 100
GOAL = "Let users search their notes, and export them as CSV"
TEST = "import unittest\n\nimport {0}\n\n\nclass Test(unittest.TestCase):\n    def test(self):\n"
SEARCH = "def find(notes, word):\n    return [note for note in notes if {}]\n"
WAIT = "import os, time\nwhile not os.path.exists({!r}):\n    time.sleep(0.1)\n"
PROJECT = {".gitignore": "__pycache__/\n", "README.md": "# Notes\n", "tests/__init__.py": ""}
# For each task: its title, what it depends on, its module's text, and what its test asserts.
TASKS = {
    "search": (
        "Find notes by a word",
        [],
        SEARCH.format("word in note"),
        "search.find(['a b', 'c'], 'b') == ['a b']",
    ),
    "export": (
        "Export notes as CSV",
        [],
        "import csv\n\n\ndef save(notes, file):\n    csv.writer(file).writerows(zip(notes))\n",
        "not export.save([], __import__('io').StringIO())",
    ),
    "storage": (
        "Read notes from a file",
        [],
        "def load(text):\n    return text.splitlines()\n",
        "storage.load('a\\nb') == ['a', 'b']",
    ),
    "cli": (
        "Add the search and export commands",
        ["search", "export", "storage"],
        "import export, search\n\nCOMMANDS = {'search': search.find, 'export': export.save}\n",
        "len(cli.COMMANDS) == 2",
    ),
}


def verify(name):
    return f"python3 -m unittest tests.test_{name}"


def task_file():
    tasks = []
    for name, (title, depends, _, _) in TASKS.items():
        task = {"id": name, "title": title, "prompt": f"{title}, in {name}.py, with a test."}
        tasks.append(task | {"agent": "builder", "depends": depends, "verify": verify(name)})
    return json.dumps({"check": "python3 -m unittest", "tasks": tasks})


class Script:
    """The model. Until the file `gate` exists, it holds two tasks still for the table's picture."""

    def __init__(self, gate):
        self.gate = gate

    def __call__(self, request):
        named = re.search(r", in (\w+)\.py, with a test", request.prompt)
        if not named:
            return f"```json\n{task_file()}\n```"
        if REVIEWING in request.prompt:
            return self.review(request, named[1])
        return self.build(request, named[1])

    def review(self, request, name):
        if name == "export":
            wait_until(self.gate.exists)
        if name == "search" and not request.turn:
            finding = "[major] search.py:2 - `Milk` does not find `milk` - compare with casefold()"
            return f"STATUS: REQUEST_CHANGES\nFindings:\n- {finding}\n{DONE}"
        return f"STATUS: APPROVE\nFindings: none\n{DONE}"

    def build(self, request, name):
        title, _, code, assertion = TASKS[name]
        module, test = (worktree_of(request) / f"{one}{name}.py" for one in ("", "tests/test_"))
        report = f"STATUS: DONE\n{title}.\n{DONE}"
        mended = WAIT.format(str(self.gate)) + SEARCH.format("word.casefold() in note.casefold()")
        replies = [
            write(request, module, code),
            write(request, test, f"{TEST.format(name)}        assert {assertion}\n"),
            bash(request, verify(name)),
            report,
            # The rest follows the reviewer's finding.
            Call("Read", {"file_path": str(module)}),
            write(request, module, mended),
            bash(request, verify(name)),
            report,
        ]
        return replies[request.turn]


def record(machine, script):
    """The screen after the draft, during the run and after it, each with its colours."""
    shell = ("env", "PS1=$ ", "bash", "--norc", "--noprofile")
    with Screen(machine, *shell) as screen:
        screen.tmux("resize-window", "-x", str(COLUMNS), "-y", "60")

        def picture_when(*patterns):
            screen.wait(lambda: all(re.search(one, screen.text()) for one in patterns))
            return screen.tmux("capture-pane", "-p", "-e").stdout.rstrip().split("\n")

        screen.press(f'agentgen pool draft "{GOAL}"', "Enter")
        drafted = picture_when(r"Read it.*\n\$")
        screen.press("C-l", "agentgen pool run tasks.json", "Enter")
        running = picture_when(r"storage .* done", r"export .* review", r"mend .*\ds +Bash")
        script.gate.touch()
        return drafted, running, picture_when(r"The result is on .*\n\$")


def draw(drafted, running, ended):
    """One screen of the three. Each place where lines are left out has a remark."""
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    start = next(n for n, line in enumerate(drafted) if line.startswith("$ agentgen"))
    levels = drafted.index("Level 0")
    path = next(n for n, line in enumerate(drafted) if line.startswith("Critical path"))
    for lines, remark in (
        (drafted[start : levels - 1], "each task, with its dependencies and its test command"),
        ([*drafted[path:-1], "", *running], "when the run ends, the table gives way to the report"),
        (ended[2:-1], ""),
    ):
        console.print(Text.from_ansi("\n".join(lines)))
        if remark:
            console.print(Text(f"  ... {remark}", "dim italic"))
    # Rich's own template loads a font from the web.
    template = re.sub(r"@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT, flags=re.DOTALL)
    svg = console.export_svg(title="", theme=MONOKAI, code_format=template, unique_id="pool")
    return re.sub(r"\s*\n", "\n", svg)


def main():
    with tempfile.TemporaryDirectory() as scratch, Model() as model:
        machine = Machine(Path(scratch).resolve())
        machine.add_hosts(model)
        (machine.bin / "agentgen").symlink_to(AGENTGEN)
        machine.write(PROJECT)
        machine.agentgen("init", check=True)
        machine.commit()
        model.script = Script(machine.home / "gate")
        screens = record(machine, model.script)
    (ROOT / "docs/pool.svg").write_text(draw(*screens))


if __name__ == "__main__":
    main()
