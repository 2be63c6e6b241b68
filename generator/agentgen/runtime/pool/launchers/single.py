"""One job from start to end, for a command that has nothing else to do meanwhile."""

from __future__ import annotations

import select

from . import Answer, Ended, Ending, Job, Launcher


def run(launcher: Launcher, job: Job) -> Ending:
    """The caller closes the launcher, which also ends the worker after an exception."""
    launcher.start(job)
    while True:
        for event in launcher.poll():
            if isinstance(event, Ended):
                return event.ending
            launcher.answer(event, Answer.NO)
        select.select(launcher.descriptors(), [], [], 0.05)
