"""Finds the form of a job's agent that has the guard."""

from __future__ import annotations

import os

from ....guard import repository
from ....pool.launchers import (
    Job,
    roles,
)
from .. import FOLDER, GUARDED_FOLDER, NAME, user_folder
from ..agents import has_twin, on_disk


def project_of(folder: str) -> str:
    """The nearest folder, from this one up, whose agents the host loads."""
    for above in repository.ancestors(folder):
        if os.path.isdir(f"{above}/{FOLDER}/agents") or repository.is_top(above):
            return above
    return folder


def is_guarded(job: Job) -> bool:
    file = on_disk(project_of(job.folder)).get(job.agent or "")
    return roles.policy_of(NAME, job.agent or "", file, job.folder) is not None


def plugin_with_twin(job: Job) -> str | None:
    """The plugin with the job's agent, if that needs the guard. Naming it needs no trust."""
    plugin = os.path.join(project_of(job.folder), GUARDED_FOLDER)
    return plugin if has_twin(plugin, job.agent) else None


def lacks_twin(job: Job) -> bool:
    """A global agent needs none, since its own file has the hooks."""
    if not is_guarded(job) or plugin_with_twin(job):
        return False
    return not on_disk(project_of(job.folder))[str(job.agent)].startswith(user_folder() + os.sep)
