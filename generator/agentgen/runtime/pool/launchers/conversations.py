"""What a launcher keeps of a conversation, so that a later job can continue it."""

from __future__ import annotations

import json
import os
from typing import NamedTuple

from .. import store
from . import Job, logs


class Conversation(NamedTuple):
    id: str
    spent: float = 0.0  # Hosts report a running total, of which earlier jobs have counted this.


def packed(launcher: str, job: Job, conversation: Conversation) -> str:
    return json.dumps([launcher, job.agent, job.folder, *conversation])


def earlier(launcher: str, job: Job) -> Conversation | None:
    """The conversation to continue. One with another role or folder would mislead the worker."""
    if not job.conversation or not job.follow_up:
        return None
    fields = json.loads(job.conversation)
    if fields[:3] != [launcher, job.agent, job.folder]:
        return None
    return Conversation(*fields[3:])


def prompt_path(job: Job) -> str:
    return f"{os.path.splitext(job.log)[0]}.prompt.md"


def opening(job: Job, is_continued: bool) -> str:
    """What the worker is told now. It is also kept for the user, in the log and beside it."""
    prompt = job.follow_up if is_continued else job.prompt
    store.write_text(prompt_path(job), prompt)
    logs.append(job.log, "prompt", prompt)
    return prompt
