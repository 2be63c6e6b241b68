"""Puts workers' requests for permission to the user, one at a time, while the run goes on."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import termios

from ..text import printable
from . import endings
from .launchers import Answer, Job, Question, grants
from .views import View

_ANSWERS = {
    **dict.fromkeys(("o", "once", "y", "yes"), Answer.ONCE),
    **dict.fromkeys(("r", "run"), Answer.FOR_THIS_RUN),
    **dict.fromkeys(("n", "no", ""), Answer.NO),
}


def has_terminal() -> bool:
    """A job in the background would be stopped if it read from its terminal."""
    if not (os.isatty(0) and os.isatty(2)):
        return False
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # It is a terminal, but not the one that controls this process.
        return True


class Questions:
    def __init__(self, view: View) -> None:
        self._view = view
        self._waiting: list[Question] = []
        self._shown: Question | None = None

    def add(self, question: Question) -> None:
        self._waiting.append(question)

    def withdraw(self, job: Job) -> None:
        self._waiting = [one for one in self._waiting if one.job.log != job.log]

    def is_waiting(self, job: Job) -> bool:
        return any(one.job.log == job.log for one in self._waiting)

    def descriptors(self) -> list[int]:
        return [0] if self._shown else []

    def poll(self) -> list[tuple[Question, Answer]]:
        answered = self._read() if self._shown in self._waiting else []
        first = self._waiting[0] if self._waiting else None
        if first != self._shown:
            if self._shown and not answered:
                _say("\nThat worker has ended.\n")
            self._shown = first
            self._view.hold(bool(first))
            if first:
                _ask(first)
        return answered

    def _read(self) -> list[tuple[Question, Answer]]:
        assert self._shown
        if not select.select([0], [], [], 0)[0]:
            return []
        typed = b""
        with contextlib.suppress(OSError):  # The terminal has closed, which means no.
            typed = os.read(0, 4096)
        answer = _ANSWERS.get(typed.decode(errors="replace").strip().lower())
        if answer is None:
            _ask(self._shown)
            return []
        settled = [self._shown]
        if answer is Answer.FOR_THIS_RUN:
            rules = grants.agreed_rules(self._shown.request)
            settled += [one for one in self._waiting[1:] if grants.covers(rules, one)]
        self._waiting = [one for one in self._waiting if one not in settled]
        return [(question, answer) for question in settled]


def _ask(question: Question) -> None:
    with contextlib.suppress(termios.error):
        termios.tcflush(0, termios.TCIFLUSH)  # What was typed before is no answer to this.
    request = question.request
    for_the_run = ", for this [r]un" if request.allow else ""
    if request.allow not in ((), (grants.command_rule(request.subject.strip()),)):
        for_the_run += f" ({', '.join(request.allow)})"
    what = f"\n{question.job.task} asks for {endings.call(request)}\n"
    _say(printable(f"{what}Allow it [o]nce{for_the_run}, or [N]o? "))


def _say(text: str) -> None:
    with contextlib.suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)
