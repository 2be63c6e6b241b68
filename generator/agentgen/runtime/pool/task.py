"""One unit of work, whatever file it came from."""

from __future__ import annotations

from typing import NamedTuple

# As the value of `review`, this turns off the review that the run would ask for.
NO_REVIEW = "none"


class Task(NamedTuple):
    """None means that the run's default applies."""

    id: str
    prompt: str
    depends: tuple[str, ...] = ()
    agent: str | None = None
    model: str | None = None
    timeout: float | None = None
    retries: int | None = None
    verify: str | None = None
    files: tuple[str, ...] = ()
    isolation: str | None = None
    review: str | None = None
    title: str | None = None

    @property
    def headline(self) -> str:
        """One line for people: the title, or else the first line of the prompt."""
        return self.title or self.prompt.partition("\n")[0].lstrip("# ")

    @property
    def role(self) -> str:
        """The agent's name without that of its plugin."""
        return (self.agent or "").rpartition(":")[2]

    @property
    def isolated(self) -> bool:
        return self.isolation == "worktree"
