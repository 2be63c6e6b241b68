"""Checks the planner's reply, and makes the task file from it."""

from __future__ import annotations

import itertools
import json
import re
import subprocess
from collections.abc import Collection
from typing import Any, NamedTuple

from ... import agents
from .. import plans
from .source import Source

REVIEWER = "reviewer"
_FENCED = re.compile(r"^ *```+json[^\n]*\n(.*?)\n *```+[ \r]*$", re.I | re.M | re.S)
_ID = re.compile(r"\w[\w.-]*")


class Draft(NamedTuple):
    """The file is fit to write only if there are no problems."""

    problems: list[str]
    data: dict[str, Any] = {}
    left_out: dict[str, str] = {}  # The planner's reason for each item that no task covers.
    remarks: str = ""  # What the planner said after the file.


def check(reply: str, source: Source, known_agents: Collection[str]) -> Draft:
    fences = list(_FENCED.finditer(reply))
    if not fences:
        return Draft(["the reply has no complete `json` fence"])
    try:
        data = json.loads(fences[-1][1], strict=False)
    except (ValueError, RecursionError) as error:
        return Draft([f"the file is not valid JSON: {error}"])
    if not _has_tasks(data):
        return Draft(['the file must be an object with a list of objects as "tasks"'])
    tasks = data["tasks"]
    covers = [_covered(task, source) for task in tasks]
    left_out = data.pop("left_out", None) or {}
    data = _with_worktrees_and_review(data, known_agents)
    # A plan may turn out to be carried out already.
    problems = _file_problems(data, known_agents) if tasks or not left_out else []
    problems += _coverage_problems(covers, left_out, source)
    if problems:
        return Draft(problems)
    _add_items(data["tasks"], covers, source)
    return Draft([], data, _not_covered(left_out, covers), reply[fences[-1].end() :].strip())


def asks_for_decision(reply: str) -> bool:
    return bool(re.search(r"STATUS\W+NEEDS_DECISION", reply)) and not _FENCED.search(reply)


def _has_tasks(data: object) -> bool:
    tasks = data.get("tasks") if isinstance(data, dict) else None
    return isinstance(tasks, list) and all(isinstance(task, dict) for task in tasks)


def _covered(task: dict[str, Any], source: Source) -> list[str]:
    """A task without `covers` covers the item whose id it has, and those that it quotes."""
    stated = task.pop("covers", None)
    if isinstance(stated, str):
        return re.findall(r"[^,\s]+", stated)
    if isinstance(stated, list):
        return [str(name) for name in stated]
    text = f"{task.get('title')} {task.get('prompt')}"
    words = {word.rstrip(".") for word in _ID.findall(text) if word[0].isalpha()}
    words.add(str(task.get("id")))
    return [name for name, item in source.items.items() if name in words or item.title in text]


def _with_worktrees_and_review(data: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """These are the user's to turn off, not the planner's."""
    for one in (data, *data["tasks"]):
        for key in [key for key in one if key.lower() in ("isolation", "review")]:
            del one[key]
    settings = {"isolation": "worktree"}
    if agents.resolve(REVIEWER, known):
        settings["review"] = REVIEWER
    return {**settings, **data}


def _file_problems(data: dict[str, Any], known: Collection[str]) -> list[str]:
    plan = plans.load_text(json.dumps(data), "draft.json")
    if plan.is_foreign or not all("prompt" in task for task in data["tasks"]):
        return ['each task needs a "prompt"']
    plans.check_agents(plan, known)
    problems = [problem.message for problem in plan.problems]
    commands = {f'"{key}"': plan.settings.get(key) for key in ("setup", "check")}
    for task in plan.tasks:
        commands[f'the "verify" of "{task.id}"'] = task.verify
        if not _ID.fullmatch(task.id):
            problems.append(f'the id "{task.id}" must be words joined by hyphens')
    return problems + _syntax_problems(commands)


def _syntax_problems(commands: dict[str, str | None]) -> list[str]:
    problems = []
    for name, command in commands.items():
        if command:
            # With -n the shell parses the command, and runs none of it.
            done = subprocess.run(["sh", "-n"], input=command.encode(), capture_output=True)
            if done.returncode:
                problems.append(f"sh cannot parse {name}: {done.stderr.decode().strip()}")
    return problems


def _coverage_problems(covers: list[list[str]], left_out: object, source: Source) -> list[str]:
    if not isinstance(left_out, dict) or not all(left_out.values()):
        return ['"left_out" must give a reason for each id, as in {"T007": "needs a login"}']
    named = dict.fromkeys(itertools.chain(*covers, left_out))
    unknown = [name for name in named if name not in source.items]
    missing = [name for name in source.items if name not in named]
    problems = []
    if unknown:
        problems.append(f"these are not ids of open items: {', '.join(unknown)}")
    if missing:
        problems.append(f"these open items are in no task's `covers`: {', '.join(missing)}")
    return problems


def _add_items(tasks: list[dict[str, Any]], covers: list[list[str]], source: Source) -> None:
    """Copy the plan's own words, which the planner could shorten or get wrong."""
    for task, names in zip(tasks, covers):
        names = list(dict.fromkeys(names))
        if names:
            task["description"] = f"Covers {', '.join(names)} of {source.path}."
        if names and source.is_read:
            intro = (
                f"The task covers these items of the plan in {source.path}. Where they differ "
                "from the text above, follow the text above. Leave the plan file as it is."
            )
            texts = [source.items[name].text.strip() for name in names]
            task["prompt"] = "\n\n".join([task["prompt"], intro, *texts])


def _not_covered(left_out: dict[str, Any], covers: list[list[str]]) -> dict[str, str]:
    covered = {name for names in covers for name in names}
    return {name: str(why) for name, why in left_out.items() if name not in covered}
