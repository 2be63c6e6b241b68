"""Where generated files go, and what should be there."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from agentgen.markers import seal
from agentgen.model.agent import Agent


class Target(NamedTuple):
    """One host's place. Paths are absolute in the global scope, and otherwise relative."""

    host: str
    scope: Literal["project", "global", "plugin"]
    folder: str  # The folder that the host reads.
    support: str  # The directory with the policies.
    runtime: str = ""  # A directory with main.py, to use instead of the installed runtime.
    # Global files are bound to their project, so that another project's run cannot remove them.
    origin: str = ""
    prefix: str = ""  # The project's path in its repository, with a final slash; empty at the top.


class Order(NamedTuple):
    """All that a host needs to write one target's files."""

    target: Target
    agents: Sequence[Agent]  # With no more than the host can enforce.
    guide: Mapping[str, int]  # The thresholds in the delegation guide.
    has_pool: bool
    source: str = ""  # Where teammates get agentgen: the setting of that name.


class Output(NamedTuple):
    """A file to generate."""

    path: str
    start: str  # All of its text but the prompt. It holds `markers.marker()` near the top.
    # A prompt that ends the file. Kept apart, it is in memory once and not once for each host.
    prompt: str = ""
    optional: bool = False  # If the user has a file of their own there, it is kept in silence.

    @property
    def text(self) -> str:
        return self.start + self.prompt

    def sealed(self, origin: str = "") -> "Output":
        """With the hash in its marker filled in. `origin` is its target's."""
        start = seal(origin + self.path, self.start, self.prompt)
        return Output(self.path, start, self.prompt, self.optional)


class Edit(NamedTuple):
    """Our entries in a file that is the user's too, such as a host's settings."""

    path: str
    # Takes the file's text and whether to discard edits to our entries, and returns the new text.
    # None stands for a file that does not exist. It raises Rejected.
    merge: Callable[[str | None, bool], str | None]
    personal: bool = False  # The file is not committed, so `check` does not need it.
    required_script: str = ""  # A generated file without which our entries block every tool call.


class Wanted(NamedTuple):
    """The default is nothing at all, which is what `remove` wants."""

    files: Mapping[str, Output] = {}  # By path, with their markers sealed.
    agents: Mapping[str, Sequence[Agent]] = {}  # By target folder.
    imported: Mapping[str, str] = {}  # Hand-written files that may be replaced, with their hashes.
