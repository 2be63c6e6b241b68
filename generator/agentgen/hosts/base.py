"""What a host's folder must provide. CONTRIBUTING.md has the steps for adding one.

The folder's `__init__` is the `Host`. Its four parts are modules of their own, so that a command
loads only the ones that it uses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from agentgen.findings import Finding
from agentgen.model.agent import Agent
from agentgen.model.document import Document
from agentgen.model.limits import Enforcer, Limit
from agentgen.model.output import Edit, Order, Output, Target
from agentgen.runtime.rules import Grants
from agentgen.schema_check import Schema

if TYPE_CHECKING:  # Few commands need these, and they are slow to load.
    from agentgen.model.adoption import Adoption
    from agentgen.model.health import Check, GuardState
    from agentgen.model.reading import Context, Entry, Found, Reading


class Host(Protocol):
    NAME: str  # Its key in definitions and agentgen.toml, and the name of its folders.
    TITLE: str
    PROGRAM: str
    TESTED_VERSIONS: tuple[str, ...]

    FOLDER: str  # Where a project keeps its files.
    SHARES_FOLDER: bool  # Whether other tools keep theirs in FOLDER too.
    AGENT_FOLDERS: tuple[str, ...]  # Where it reads agents, below FOLDER.
    OTHER_FOLDERS: tuple[str, ...]  # Where else we write, below FOLDER.
    AGENT_SUFFIX: str
    CONFIG_FILES: tuple[str, ...]  # Files that can hold several agents.
    OTHER_READERS: str  # For `audit`: what else loads its agents, and what holds there.
    WITHOUT_GUARD: str  # For `remove`: it ends the sentence "A kept agent that needed the guard".

    BUILT_IN: tuple[str, ...]
    NEVER_STARTED: tuple[str, ...]  # Those that the guard lets no agent start, in lower case.
    # Whether two agents of one name become one. Otherwise the nearer one replaces the other.
    MERGES_NAMESAKES: bool
    PREFERS_GLOBAL: bool  # Whether the user's own agent replaces a project's, though it is further.
    TOOLS: frozenset[str]  # Those of a definition's tools that it has, apart from MCP tools.
    # What holds each kind of limit. A tool whose limit is not listed here is withheld.
    ENFORCES: Mapping[Limit, Enforcer]

    SCHEMA: Schema  # Its agents' fields.
    LIMITS_KEY: str  # The field that says which tools an agent has.
    RESERVED: Mapping[str, str]  # Fields that a definition's own keys fill, and those keys.
    EXAMPLE_FIELDS: str  # Some other fields, for the docs.
    MODEL_SCHEMA: Mapping[str, str]  # The schema of its entries under [models] in agentgen.toml.

    def global_folder(self) -> str: ...

    def name_of(self, path: str) -> str:
        """What it calls the agent that a definition puts at `path`, such as "team/x"."""

    def declared_name(self, place: str, text: str) -> str | None:
        """The name that a file gives its agent. `place` is its path, as in `name_of`."""

    def own_model(self, name: str) -> str | None:
        """Its word for a model that agentgen.toml does not map, if it has one."""

    def model_problem(self, model: str) -> tuple[str, str] | None:
        """A finding's code and message, if it cannot use the model."""

    def check_definition(
        self, document: Document, fields: Mapping[str, Any], grants: Grants
    ) -> Iterator[Finding]:
        """What is wrong with a definition on this host. `fields` are those for it alone."""


# Returns the text of each file that these agents get in the global scope, by path.
RenderFiles = Callable[[Sequence[Agent]], dict[str, str]]


class Bundler(Protocol):
    """bundled.py: for a pool in a project that lacks one of the bundled roles."""

    RUNTIME_LINK: str  # The path, relative to `directory`, at which the files expect the runtime.

    def build_files(
        self, directory: str, agents: Sequence[Agent], render: RenderFiles
    ) -> dict[str, str]:
        """Return the text of each file to write in `directory`, by path."""


class Writer(Protocol):
    """write.py: for `generate`, `check`, `remove` and `install`."""

    def files(self, order: Order) -> Iterable[Output]:
        """Whole files, in a safe order: what enforces a limit comes before the agent."""

    def list_policies(self, agents: Sequence[Agent]) -> Mapping[str, str]:
        """`common.format_policy` of each agent that needs the guard, by the host's name for it."""

    def render_user_plugins(self, has_pool: bool) -> Mapping[str, Sequence[Output]]:
        """What `agentgen install` adds for this host: each plugin's files, by its directory."""

    def edits(self, root: str, target: Target, agents: Sequence[Agent]) -> Iterable[Edit]:
        """Our entries in the user's files. With no agents, the edits take them out."""


class Reader(Protocol):
    """read.py: for `validate`, `audit` and `import`."""

    def find(self, root: str, folder: str, found: Found) -> None:
        """Add every agent that it would load from its folder, the project's or the global one."""

    def add_file(self, root: str, entry: Entry, found: Found) -> None:
        """Add the agents in one file that the user has named."""

    def recognizes(self, root: str, path: str, text: str) -> bool:
        """Whether a file outside every host's folder shows that it was written for this host."""

    def check_settings(self, root: str) -> Iterable[Finding]:
        """Faults in the project's other files for this host that would lose a limit."""

    def read(self, entry: Entry, context: Context) -> Reading:
        """What it would make of the entry, faults included."""


class Adopter(Protocol):
    """adopt.py: for `import`."""

    def fill(self, adoption: Adoption, root: str) -> None:
        """Set the adoption's grants and fields to what the author of the original meant."""


class Examiner(Protocol):
    """doctor.py: for `doctor` and `audit`."""

    GUARD_FILES: tuple[str, ...]  # The files that start the guard, as prefixes below FOLDER.

    def guard_state(self, root: str) -> GuardState:
        """What its settings on this machine do to the guard. This starts no program."""

    def examine(self, root: str, agents: Mapping[str, Agent]) -> Iterator[Check]:
        """Ask the installed host what it makes of the project's agents, which are by name."""


class Products(NamedTuple):
    """An option that sends a host's files to the folder of a product built on it."""

    host: str
    option: str
    help: str
    folder: Callable[[str], str]  # From the option's value.
