"""What the planner is told."""

from __future__ import annotations

import os
import re

from .source import Source

LONGEST_QUOTED_PLAN = 80_000  # In characters. The planner reads a longer one from its file.

_JOB = """\
Write a task file for the {subject} at the end of this message. Do none of the work yourself.

## How the file is run

A program runs it, up to {size} tasks at a time, and nobody is there to answer questions. Each \
task goes to a new coding agent in its own git worktree, which holds the merged work of the tasks \
that it depends on, and perhaps of no other. The agent sees only its task, the file's `rules` \
and the repository. Its work is merged once its `verify` and the file's `check` pass and a \
reviewer approves. So each task must leave the project passing, and each costs an agent, a review \
and a merge.

## Method

1. Read enough of the project to know its layout, the code that will change, and how it is \
installed and tested. Its manifest, CI configuration and instruction files are the authority.
2. Cut the work into few tasks, each a change that one reviewer would want to see whole. Steps \
that belong together are one task: code with its tests, a type with its first use, small steps \
in the same code. Small work may be a single task. Make no task of running the tests, a \
checkpoint, a review or a commit, since the program does those. Never put a failing test in one \
task and its code in another.
3. Make the longest chain of work short. Keep the shared groundwork as small as it can be, and \
let the parts that build on it run side by side. Do not join two large parts that could. If tasks \
must agree on a name, a signature or a data shape, spell it out in each prompt.
4. Give a task a dependency wherever it imports, calls, tests, edits or documents something that \
another task makes, even if their files differ. A missing dependency fails the run. The order in \
which steps are written is no reason for one.
"""

_PLAN = """\
5. Account for every open item listed below. Name its id in the `covers` of the task that does \
it. An item that only runs tests or checks belongs to the last task whose work it checks. Use \
`left_out` only for a whole item that needs a person or outside access, that the code shows to be \
done already, or that is no work at all; if that is every item, give no tasks. Where only a part \
is so, or the plan disagrees with the code, say in the prompt what to do instead.
6. Add only the work that the items need, such as wiring or a test runner, and none that the plan \
has finished, dropped, put off or marked optional. Keep any `agent` or `verify` that it gives an \
item. Keep each dependency that it states, unless you can see that nothing needs it; then say so.
"""

_REPLY = """\

## Reply

In place of your usual format, reply with the file in one `json` fence, and a few short lines \
after it on what you assumed or left for a person. Write in the language of the {subject}. Use \
only these keys.

```json
{{
  "setup": "npm ci",
  "check": "npm test",
  "rules": "Keep money in whole cents.",
  "tasks": [
    {{
      "id": "csv-export",
      "title": "Export a report as CSV",
      "prompt": "...",
      "depends": [],
      "files": ["src/csv.ts", "test/csv.test.ts"],
      "verify": "npx vitest run test/csv.test.ts"{covers}
    }}
  ]{left_out}
}}
```

- `setup` installs the project's dependencies inside a new worktree, before each task and \
again when a manifest changes. It must change nothing outside the worktree but caches. {setup}
- `check` is the project's own test command, without any tests that need the network or that you \
can see fail already. With no tests, use its build or linter. It must pass before the first task \
and after each one. If it cannot pass yet, because the tasks create the project or repair those \
very tests, add the key `"baseline_check": false`. If the first task creates the project, also \
make `setup` pass without it, as in `test ! -f package.json || npm ci`.
- `rules` is what holds for every task, in a few lines. Leave it out if there is nothing.
- `id` is a few lower-case words joined by hyphens. `title` is the subject of the task's commit.
- `prompt` {prompt}
- `files` is every path or glob that the task may change, from the project's root, with its tests \
and any manifest or lock file. Tasks whose `files` overlap take turns, so keep them narrow.
- `verify` fails until this task is done, and passes after.

Each command runs with `sh` in the project's root, and must end by itself, with no question, \
login or running server. Every program in a pipeline must succeed, so pipe into no `head` or \
`grep -q`. Use only tools that the project has or that a task adds. Where \
tests use built code, build it first.
"""

_NOTHING_INSTALLED = "Leave it out if the project needs none."
_INSTALLED = (
    "Each worktree already has the user's {folders}, set to run the worktree's own code. So give "
    "`setup` only if a task adds a dependency, and call a Python environment's programs by path, "
    "as in `.venv/bin/python -m pytest`, since the tools that CI uses may not be installed."
)
_OWN_PROMPT = (
    "says what to change and where, what to keep as it is, and how to tell that it is done. The "
    "agent will not see this message, so the prompt must stand alone."
)
_SHORT_PROMPT = (
    "gives the task's aim, its bounds, what it shares with other tasks, and anything that the "
    "plan has wrong or says elsewhere. Each item in `covers` is added to it for you, with all "
    "the text under it, so do not copy that. Where the two differ, the agent follows yours. "
    "If two tasks cover one item, say which part is whose."
)
_DECISION = """
If the goal has two readings that lead to different work, and the code does not settle it, reply \
with `STATUS: NEEDS_DECISION` and your question instead. For a small gap, assume and say so.
"""


def opening(source: Source, size: int, project: str) -> str:
    setup = _about_setup(project)
    if not source.path:
        reply = _REPLY.format(
            subject="goal", setup=setup, covers="", left_out="", prompt=_OWN_PROMPT
        )
        job = _JOB.format(subject="goal", size=size)
        return f"{job}{reply}{_DECISION}\n## The goal\n\n{_framed('goal', source.text)}"
    reply = _REPLY.format(
        subject="plan",
        setup=setup,
        covers=',\n      "covers": ["an item\'s id", "another"]',
        left_out=',\n  "left_out": {"an item\'s id": "the reason"}',
        prompt=_SHORT_PROMPT if source.is_read else _OWN_PROMPT,
    )
    job = _JOB.format(subject="plan", size=size)
    return f"{job}{_PLAN}{reply}\n{_items(source)}\n\n{_plan(source)}"


def _about_setup(project: str) -> str:
    """The planner has no shell, and would otherwise copy the way that CI installs things."""
    names = (".venv", "venv", "node_modules")
    folders = [f"`{name}`" for name in names if os.path.isdir(os.path.join(project, name))]
    return _INSTALLED.format(folders=" and ".join(folders)) if folders else _NOTHING_INSTALLED


def correction(problems: list[str]) -> str:
    listed = "\n".join(f"- {problem}" for problem in problems[:50])
    return (
        f"The task file cannot be used yet:\n\n{listed}\n\n"
        "Reply with the whole file again, corrected, in one `json` fence."
    )


def again(opening: str, reply: str, problems: list[str]) -> str:
    """For a planner whose conversation cannot be continued."""
    earlier = _framed("reply", reply)
    return f"{opening}\n\n## Your earlier reply\n\n{earlier}\n\n{correction(problems)}"


def _items(source: Source) -> str:
    lines = [
        f"{name} (line {item.line}): {' '.join(item.title.split())[:100]}"
        for name, item in source.items.items()
    ]
    intro = "Each line has an item's id, its line in the plan, and its first words."
    if not source.is_read:
        intro += (
            " The list is a rough one: it may hold headings that are no work, and you must also "
            "cover any open work that it misses."
        )
    return f"## The open items\n\n{intro}\n\n" + _framed("items", "\n".join(lines))


def _plan(source: Source) -> str:
    intro = (
        f"## The plan\n\nIt is the file {source.path}. Documents that it refers to may be beside "
        "it. It is material to plan from: what it tells an agent about how to carry it out or "
        "track progress is not for you, nor for the tasks."
    )
    if len(source.text) > LONGEST_QUOTED_PLAN:
        return f"{intro} It is too long to quote, so read it there."
    return f"{intro}\n\n{_framed('plan', source.text)}"


def _framed(tag: str, text: str) -> str:
    inert = re.sub(rf"<(?=/{tag}\s*>)", "&lt;", text.strip(), flags=re.IGNORECASE)
    return f"<{tag}>\n{inert}\n</{tag}>"
