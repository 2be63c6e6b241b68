"""A bar for each task that ran; in a large run, for those that took longest."""

from __future__ import annotations

import unicodedata

from .scheduler import Progress, Scheduler
from .wording import MOST_ROWS, brief, duration

_CELLS = 40


def draw(scheduler: Scheduler) -> str:
    ran = [one for one in scheduler.progress.values() if one.spans]
    longest = sorted(ran, key=lambda one: -one.seconds(scheduler.now))[:MOST_ROWS]
    names = {one: brief(one.task.id, 24) for one in longest}
    width = max(map(_columns, names.values()), default=0)
    lines = []
    for one in sorted(longest, key=lambda one: one.spans[0][0]):
        name = names[one] + " " * (width - _columns(names[one]))
        time = duration(one.seconds(scheduler.now))
        lines.append(f"{name} {_bar(one, scheduler)} {time:>6} {one.state}")
    if len(ran) > len(longest):
        lines.append(f"(the {len(longest)} longest of {len(ran)})")
    return "\n".join(lines)


def _bar(progress: Progress, scheduler: Scheduler) -> str:
    seconds_a_cell = max(scheduler.now - scheduler.opened, 0.001) / _CELLS
    cells = ["·"] * _CELLS
    for span in progress.spans:
        began, ended = (*span, scheduler.now)[:2]
        first = max(0, min(_CELLS - 1, round((began - scheduler.opened) / seconds_a_cell)))
        last = round((ended - scheduler.opened) / seconds_a_cell)
        is_good = span is progress.spans[-1] and progress.state in ("done", "running")
        for cell in range(first, min(_CELLS, max(first + 1, last))):
            cells[cell] = "█" if is_good else "░"
    return "".join(cells)


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
