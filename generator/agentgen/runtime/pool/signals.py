"""{id}.running, then {id}.done or {id}.failed, in the run's folder. Anyone may write them.

A first line of "attempt N" ties a signal to one launch. The rest is the answer or the reason.
"""

from __future__ import annotations

import os

from .store import Run, file_name, read_text, replace_text, write_text

VERDICTS = ("failed", "done")
WORKER = "AGENTGEN_POOL_WORKER"  # In a worker's environment: [run's folder, attempt, id].


def path(run: Run, task: str, state: str) -> str:
    return f"{run.folder}/{file_name(task)}.{state}"


def mark_running(run: Run, task: str, launch: int) -> None:
    write_text(path(run, task, "running"), f"attempt {launch}\n")


def send(run: Run, task: str, verdict: str, text: str, launch: int | None) -> None:
    """What `pool signal` writes. The driver takes it from there."""
    replace_text(path(run, task, verdict), f"attempt {launch}\n{text}" if launch else text)


def settle(run: Run, task: str, launch: int, verdict: str, reason: str) -> None:
    """Switch the task's signal to its final state by one rename."""
    running = path(run, task, "running")
    if reason or not os.path.exists(running):
        write_text(running, f"attempt {launch}\n{reason}")
    os.replace(running, path(run, task, verdict))


def received(run: Run, task: str, launch: int) -> tuple[str, str] | None:
    """The verdict and text of a signal that is not left over from an earlier launch."""
    for verdict in VERDICTS:
        file = path(run, task, verdict)
        if not os.access(file, os.F_OK):
            continue  # There is hardly ever one, and a failed `open` costs more.
        try:
            text = read_text(file)
        except OSError:
            continue
        first, _, rest = text.partition("\n")
        if not (first.startswith("attempt ") and first[8:].isdecimal()):
            return verdict, text.strip()
        if first == f"attempt {launch}":
            return verdict, rest.strip()
    return None


def clear(run: Run, task: str) -> None:
    for state in ("running", *VERDICTS):
        file = path(run, task, state)
        if os.path.isfile(file):
            os.unlink(file)
