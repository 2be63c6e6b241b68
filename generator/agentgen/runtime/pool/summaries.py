"""What is made of the workers' replies for people: a commit's message, and a report's text."""

from __future__ import annotations

import os
import re

from ..text import printable
from . import store
from .events import Step
from .scheduler import Progress
from .task import Task

_LONGEST = 1500
_FRAME = re.compile(r"\s*(```|~~~|\W*(STATUS|POOL_RESULT)\W*:)")
_EMPTY_FIELD = re.compile(r"[\w *]+:\W*(none|nothing)\W*")


def commit_message(task: Task, run: store.Run) -> str:
    title = printable(" ".join(task.headline.split())) or task.id
    if len(title) > 72:
        title = title[:71].rsplit(" ", 1)[0] + "…"
    message = "\n\n".join(filter(None, [title, of_answer(task.id, run), f"Task: {task.id}"]))
    return message.encode(errors="replace").decode() + "\n"


def of_answer(task: str, run: store.Run) -> str:
    return _summary(text_of(run.answer_path(task)))


def of_last_review(progress: Progress, run: store.Run) -> str:
    launch = max(turn.launch for turn in progress.attempt.turns if turn.step is Step.REVIEW)
    return _summary(text_of(run.log_path(progress.task.id, launch, "review.md")))


def _summary(reply: str) -> str:
    """The start of the reply, without the frame and the empty fields of its role's format."""
    lines = reply.split("\n")
    lines = [line for line in lines if not (_FRAME.match(line) or _EMPTY_FIELD.fullmatch(line))]
    text = printable("\n".join(lines).expandtabs(4)).strip()
    return text if len(text) <= _LONGEST else text[:_LONGEST].rsplit("\n", 1)[0].strip() + "\n…"


def text_of(path: str) -> str:
    return store.read_text(path).strip() if os.path.exists(path) else ""
