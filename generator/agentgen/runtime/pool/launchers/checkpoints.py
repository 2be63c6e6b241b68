"""How a job would end if the pool were killed now, for workers that cannot outlive the pool."""

from __future__ import annotations

import json
import os

from .. import store
from . import INTERRUPTED, Ending, Job, Kind, Request


def _path(job: Job) -> str:
    return f"{job.log}.ending"


def save(job: Job, ending: Ending) -> None:
    fields = ending._asdict() | {"kind": ending.kind.value}
    store.replace_text(_path(job), json.dumps(fields))


def exist(job: Job) -> bool:
    return os.path.exists(_path(job))


def last(job: Job) -> Ending:
    if not exist(job):
        return INTERRUPTED
    fields = json.loads(store.read_text(_path(job)))
    refusals = (Request(tool, subject, tuple(allow)) for tool, subject, allow in fields["refusals"])
    return Ending(**fields)._replace(
        kind=Kind(fields["kind"]),
        refusals=tuple(refusals),
        edited=tuple(fields["edited"]),
        commands=tuple(fields["commands"]),
        # Checkpoints of 0.2.0 lack these two.
        read_paths=tuple(fields.get("read_paths", ())),
        used_tools=tuple(fields.get("used_tools", ())),
    )
