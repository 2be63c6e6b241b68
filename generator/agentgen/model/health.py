"""What a host reports of this machine, for `doctor` and `audit`."""

from collections.abc import Collection
from typing import Literal, NamedTuple


class Check(NamedTuple):
    status: Literal["ok", "note", "problem"]
    message: str


class GuardState(NamedTuple):
    """Whether the guard would do its work here. An empty reason means that nothing is wrong."""

    why_absent: str = ""  # Why the host would not run the guard.
    why_unconfined: str = ""  # Why the host leaves no way to confine a shell.
    caveat: str = ""  # When it would, if not always, such as "only when ...".
    condition: str = ""  # What the guard needs and no file proves, such as "HOST runs hooks".


def loaded(title: str, wanted: Collection[str], listed: Collection[str]) -> Check:
    """Compare the agents that a host should load with those that it lists."""
    missing = sorted(set(wanted) - set(listed))
    if missing:
        fix = "run `agentgen generate`"
        return Check("problem", f"{title} does not load {', '.join(missing)}; {fix}")
    return Check("ok", f"{title} loads {len(wanted)} of {len(wanted)} defined agents")
