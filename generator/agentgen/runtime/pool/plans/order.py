"""The order of a Markdown plan's tasks.

Tasks run in the plan's order unless the plan itself says otherwise. That two tasks name different
files is never taken to mean that they are independent.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from . import statements, wording
from .markdown import Line
from .model import Plan, limit_dependencies
from .outline import Node
from .units import Reading

_REFERENCE = re.compile(
    rf"(?<![A-Za-z\d.])(?:(?P<word>(?i:{wording.TASK_WORDS}|{wording.STEP_WORDS})"
    rf"|{wording.CODE}(?=-?\d))s?[\s#-]{{0,3}})?(?P<number>{wording.NUMBER})"
)
_RANGE = re.compile(r"\s?(-|–|—|~|\.\.\.?|to|through|thru)\s?")
_JOINERS = re.compile(r"(?:\W|and|to|through|thru)*")
# What follows one of these is about other tasks: "Task 1. Blocks: Task 5".
_END = re.compile(r"[|·]|\b(blocks|unblocks|enables|parallel|independent|not)\b", re.IGNORECASE)
_NONE = re.compile(r"\W*(none|nothing|n/a|no dep|없음|なし|无)|[-–—]$", re.IGNORECASE)


class Waves(NamedTuple):
    """Kiro's {"waves": [{"tasks": ["1.1"]}]} block."""

    line: int
    names: list[list[str]]


def find_waves(lines: list[Line]) -> Waves | None:
    block: list[Line] = []
    for line in lines:
        if line.is_literal and not line.text.lstrip().startswith(("```", "~~~")):
            block.append(line)
            continue
        text = "\n".join(one.text for one in block)
        if '"waves"' in text:
            try:
                waves = json.loads(text, parse_float=str)["waves"]
                return Waves(block[0].number, [list(map(str, wave["tasks"])) for wave in waves])
            except (ValueError, LookupError, TypeError, RecursionError):
                pass  # The plan's order holds, and the notes say so.
        block = []
    return None


def of(
    runs: dict[str, Node], reading: Reading, waves: Waves | None, plan: Plan
) -> dict[str, list[str]]:
    """What each of the open tasks waits for."""
    depends, complete = {}, set()
    count = 0
    for name, unit in runs.items():
        depends[name], is_complete = _stated(name, unit, reading)
        if is_complete:
            complete.add(name)
        count += len(depends[name])
        limit_dependencies(count)
    if waves:
        _add_waves(depends, waves, reading, plan)
    else:
        _add_positions(depends, runs, complete)
    inferred = len(set(list(runs)[1:]) - complete)
    if inferred:
        source = "waves" if waves else "order"
        if not waves and any(statements.is_parallel(unit.title) for unit in runs.values()):
            source += ", in which neighbours marked [P] run together unless they name the same file"
        plan.notes.append(
            f"Inferred for {inferred} with no stated dependencies: the plan's {source}. "
            "`agentgen pool draft` can find what else may run side by side."
        )
    return depends


def _stated(name: str, unit: Node, reading: Reading) -> tuple[list[str], bool]:
    """The tasks that it names, and whether it needs no others, which only a section can say."""
    lines = unit.own_lines()
    fields = [_named(text, reading) for text in statements.needs(lines)]
    remarks = statements.needs_in_passing([unit.line] if unit.is_section else lines)
    ids = []
    for named, _ in (*fields, *(_named(text, reading) for text in remarks)):
        ids += [one for one in named if one != name]  # One step of a task may name another.
    return ids, unit.is_section and bool(fields) and all(is_list for _, is_list in fields)


def _named(text: str, reading: Reading) -> tuple[list[str], bool]:
    """The tasks in a text such as "Tasks 1-3 and T007", and whether it says nothing else."""
    if _NONE.match(text.strip()):
        return [], True
    text = _END.split(re.sub(r"(?<=[\w*`])\s?\([^()]*\)|[*`_]", "", text))[0]
    ids: list[str] = []
    is_list = bool(_JOINERS.fullmatch(_REFERENCE.sub(" ", text)))
    word, end, previous = "", 0, None
    for match in _REFERENCE.finditer(text):
        gap, end = text[end : match.start()], match.end()
        own_word = match["word"]
        if not own_word and not _JOINERS.fullmatch(gap):
            continue  # A number in a sentence, as in "requests 2.31", names no task.
        word = (own_word or word).lower()
        position = reading.position(word, match["number"])
        if position is None:
            is_list = False
            if own_word and word == reading.word:  # It is kept, so that it is reported as unknown.
                ids.append(match[0])
        else:
            ids += reading.ids[_start(gap, previous, position) : position + 1]
            limit_dependencies(len(ids))
        previous = position
    return ids, is_list and bool(ids)


def _start(gap: str, previous: int | None, position: int) -> int:
    return min(previous, position) if previous is not None and _RANGE.fullmatch(gap) else position


def _add_positions(
    depends: dict[str, list[str]], runs: dict[str, Node], complete: set[str]
) -> None:
    """Each task follows all above it. Neighbours that are marked as parallel start together."""
    unfollowed: dict[str, None] = {}  # The tasks so far that no later one waits for.
    above: list[str] = []
    parallel_under: Node | None = None  # The parent of the previous task, if that is parallel.
    count = 0
    for name, unit in runs.items():
        if name not in complete:
            is_parallel = statements.is_parallel(unit.title)
            if not is_parallel or unit.parent is not parallel_under:
                above = list(unfollowed)
            parallel_under = unit.parent if is_parallel else None
            depends[name] = above + depends[name]
        count += len(depends[name])
        limit_dependencies(count)
        for other in depends[name]:
            unfollowed.pop(other, None)
        unfollowed[name] = None


def _add_waves(depends: dict[str, list[str]], waves: Waves, reading: Reading, plan: Plan) -> None:
    """A task in no wave, such as a checkpoint, runs alone after all that is above it."""
    wave_of = {}
    for number, names in enumerate(waves.names):
        for name in names:
            position = reading.position("", name)
            if position is not None:
                wave_of[reading.ids[position]] = number
            elif depends:
                plan.problem(waves.line, "ambiguous", f'the waves name "{name}", which is no task')
    stages: dict[tuple[int, int], list[str]] = {}
    latest = -1
    for position, name in enumerate(depends, 1):
        if name in wave_of:
            latest = max(latest, wave_of[name])
            stages.setdefault((wave_of[name], 0), []).append(name)
        else:
            stages[latest, position] = [name]
    previous: list[str] = []
    count = 0
    for _, names in sorted(stages.items()):
        count += len(previous) * len(names)
        limit_dependencies(count)
        for name in names:
            depends[name] = previous + depends[name]
        previous = names
