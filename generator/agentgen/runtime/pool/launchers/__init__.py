"""The ways to start a worker. The driver knows them only through `Launcher`.

A launcher takes jobs and gives back endings. Each host keeps its own in hosts/NAME/pool/, whose
parts are these:

__init__.py  MODES, its permission modes, and UNCHECKED_MODES, those that switch the checks off
headless.py  `launcher(folder, bundled)` for `pool run`, and `adopter(folder)` after a killed one
log.py       `entries(record)`, which reads its records in a worker's log
command.py   VERBS, what its /agent-pool calls
"""

from __future__ import annotations

import enum
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from ... import hosts
from ...errors import UserError
from ...names import project_root
from ..bundled_roles import NONE, BundledRoles
from ..settings import list_project_hosts
from ..task import Task


def _any_reply(reply: str) -> bool:
    return True


class Job(NamedTuple):
    """One turn of one worker. No two jobs have the same `log`."""

    task: str  # The name under which the host shows the worker.
    prompt: str  # All that a worker with no memory needs.
    folder: str
    log: str  # The launcher writes this file, and may add others whose names start with it.
    agent: str | None = None
    model: str | None = None
    env: Mapping[str, str] = {}  # Added to the environment of the worker's commands.
    # Keeps the user's checkout read-only. A worker's own process calls it before the host starts.
    fence: Callable[[], None] | None = None
    has_budget: bool = False  # Whether the user must be told if the host knows no price.

    # What passes with no question. The agent's role and the user's own denies still win.
    may_edit: bool = False  # The files in `folder`.
    commands: Sequence[str] = ()  # Shell commands, each exactly as it is written here.
    allow: Sequence[str] = ()  # Rules such as "Bash(pytest *)".
    readable: Sequence[str] = ()  # Folders outside `folder`.
    off_limits: str = ""  # The user's checkout, for a worker that has a worktree.
    permission_mode: str | None = None
    can_ask: bool = False  # Whether any other request becomes a Question, or is refused.

    # With an earlier Ending's `conversation`, the worker keeps its memory and is told only
    # `follow_up`. Where the host cannot continue that conversation, it gets `prompt` after all.
    conversation: str = ""
    follow_up: str = ""

    # Whether a reply holds the worker's verdict. Such a reply ends the job, whatever follows it.
    is_final: Callable[[str], bool] = _any_reply


class Kind(enum.Enum):
    """How a job ended."""

    ANSWER = "answer"  # The worker replied.
    ERROR = "error"  # This turn went wrong, and another may go better.
    STOPPED = "stopped"  # The user stopped the worker in the host. It is not tried again.
    UNSAFE = "unsafe"  # The agent's limits would not hold, so it never ran. Nor would a retry.
    LIMITED = "limited"  # A usage limit, which passes with time.
    FATAL = "fatal"  # Every task would meet this error, so the run must stop.
    INTERRUPTED = "interrupted"  # The pool stopped the worker, or the host ended.


class Request(NamedTuple):
    """A call that needs permission."""

    tool: str  # As a definition names it, such as "Bash".
    subject: str = ""  # The command, path or address.
    # The `--allow` values that together pass it. There are none if the role or a deny forbids it.
    allow: tuple[str, ...] = ()


class Ending(NamedTuple):
    kind: Kind
    text: str = ""  # The reply for an ANSWER, and otherwise the reason.
    cost: float = 0.0  # Of this job alone, in US dollars.
    conversation: str = ""  # What a later job needs to continue. Only launchers look inside.
    refusals: tuple[Request, ...] = ()
    resets_at: float | None = None  # When a limit ends, as time.time() counts, if the host says.
    note: str = ""  # What the user should know even of a success.
    edited: tuple[str, ...] = ()  # The absolute path of each file that its edit tools changed.
    commands: tuple[str, ...] = ()  # The shell commands that it ran.
    read_paths: tuple[str, ...] = ()  # The absolute path of each file that its read tool opened.
    used_tools: tuple[str, ...] = ()  # The name of each tool that it called successfully.


class Ended(NamedTuple):
    job: Job
    ending: Ending


class Question(NamedTuple):
    """The worker waits until `Launcher.answer` is called. Its job's end withdraws the question."""

    job: Job
    request: Request
    id: str


class Answer(enum.Enum):
    ONCE = "once"
    FOR_THIS_RUN = "run"  # The launcher then passes the same rules for every job that it has.
    NO = "no"


INTERRUPTED = Ending(Kind.INTERRUPTED)
STOPPED = Ending(Kind.STOPPED, "stopped by the user")


class Launcher:
    """Each job that is started or adopted comes back from `poll` as exactly one Ended.

    Only `prepare`, `describe_account` and `close` may take long.
    """

    name = ""  # What `left_by` takes. For a headless launcher it is the host's name.
    # A run lasts as long as its longest chain. Where workers that start together slow each other
    # down, that chain's worker has the machine to itself for this many seconds.
    head_start = 0.0
    poll_every = 0.1  # The most seconds that the driver may let pass between two calls of `poll`.

    def __init__(self) -> None:
        self._events: list[Ended | Question] = []
        self._agreed: list[str] = []  # The rules that the user has allowed for this run.
        self._open_questions: list[tuple[Question, Callable[[bool], None]]] = []

    def prepare(self, tasks: Sequence[Task], permission_mode: str | None = None) -> Collection[str]:
        """Return the agents that the tasks may name. Raises UserError for what cannot be done."""
        raise NotImplementedError

    def describe_account(self) -> str:
        """Return one line, with no secret, that says which account pays. Call `prepare` first."""
        return "Account: the one that the host is configured to use."

    def start(self, job: Job) -> int | None:
        """Return the id of the worker's process, if it has one of its own."""
        raise NotImplementedError

    def adopt(self, job: Job, pid: int | None) -> None:
        """Take over a job from a pool that was killed. It needs no `prepare`."""
        from .checkpoints import last  # That module needs this one's types.

        self._end(job, last(job))

    def stop(self, job: Job) -> None:
        """Begin to end a job. It ends as INTERRUPTED, unless more is known, such as its answer."""

    def answer(self, question: Question, answer: Answer) -> None:
        """Let a worker go on. An answer to a question that was withdrawn does nothing."""
        from .grants import agreed_rules  # That module needs this one's types.

        if answer is Answer.FOR_THIS_RUN:
            self._agreed += agreed_rules(question.request)
        for asked, reply in list(self._open_questions):
            if asked == question or self._is_agreed(asked):
                self._open_questions.remove((asked, reply))
                reply(asked != question or answer is not Answer.NO)

    def poll(self) -> list[Ended | Question]:
        """What has happened since the last call."""
        self._advance()
        events, self._events = self._events, []
        return events

    def descriptors(self) -> list[int]:
        """The driver sleeps until one of these can be read or a child process ends."""
        return []

    def has_news(self) -> bool:
        """Whether `poll` has something that no descriptor will announce."""
        return bool(self._events)

    def is_gone(self) -> bool:
        """Whether the host that this run belongs to has ended."""
        return False

    def close(self) -> None:
        """End every process that the launcher still has. It can start jobs again afterwards."""

    def _advance(self) -> None:
        """Look at the workers, and add to the events."""

    def _ask(self, question: Question, reply: Callable[[bool], None]) -> None:
        """`reply` gets to know whether the call is allowed."""
        if self._is_agreed(question):
            reply(True)
        else:
            self._open_questions.append((question, reply))
            self._events.append(question)

    def _is_agreed(self, question: Question) -> bool:
        from .grants import covers

        return covers(self._agreed, question)

    def _end(self, job: Job, ending: Ending) -> None:
        self._open_questions = [one for one in self._open_questions if one[0].job.log != job.log]
        self._events.append(Ended(job, ending))


def default_host() -> str:
    """The first of the project's hosts that is installed."""
    names = list_project_hosts(project_root())
    installed = [name for name in names if shutil.which(hosts.module(name).PROGRAM)]
    return (installed or names)[0]


def headless(host: str, folder: str, bundled: BundledRoles = NONE) -> Launcher:
    """The launcher that needs no session of the user's. `folder` is where the run works.

    This may start the host, so it can take long or raise UserError.
    """
    if host not in hosts.carried():
        raise UserError(f"this project is not set up for {host}; see `hosts` in agentgen.toml")
    launcher: Launcher = hosts.module(host, "pool.headless").launcher(folder, bundled)
    return launcher


def left_by(name: str, folder: str) -> Launcher:
    """A launcher that can adopt the jobs which a launcher of this name started."""
    if name not in hosts.carried():
        return Launcher()
    launcher: Launcher = hosts.module(name, "pool.headless").adopter(folder)
    return launcher


def require_mode(host: str, permission_mode: str | None) -> None:
    modes = hosts.module(host, "pool").MODES
    if permission_mode and permission_mode not in modes:
        title, known = hosts.module(host).TITLE, ", ".join(modes)
        raise UserError(f'{title} has no permission mode "{permission_mode}"; there are {known}')
