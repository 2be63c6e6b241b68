"""Where runs live, and a run's durable state: its tasks, and a journal that only grows.

Every call of `pool signal` imports this, so it leaves the tasks to definition.py.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import time
from functools import cache
from typing import Any

from ..errors import UserError
from ..names import CONFIG, SUPPORT
from ..text import did_you_mean

CANCEL = "cancel"
DEFINITION = "run.json"
JOURNAL = "journal.jsonl"
PLAN = "plan"  # A folder with a copy of the plan, if that lies outside the project.
RUNS = os.path.join(SUPPORT, "runs")


@cache
def file_name(task: str) -> str:
    """The id itself wherever a file can have that name."""
    name = "".join(f"%{ord(c):02X}" if c in "%/\\" else c for c in task)
    name = "%2E" + name[1:] if name.startswith(".") else name
    if len(name.encode()) <= 200:
        return name
    return f"{name[:40]}%{hashlib.sha256(task.encode()).hexdigest()[:16]}"


def read_text(path: str) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def write_text(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(text.encode(errors="replace"))


def replace_text(path: str, text: str) -> None:
    """Readers see the old file or the whole new one."""
    draft = f"{path}.{os.getpid()}.tmp"
    write_text(draft, text)
    os.replace(draft, path)


def names_in(folder: str) -> list[str]:
    """In order. A folder that is not there has none."""
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def _find_git_home(project: str) -> str | None:
    """Return the directory for `project`'s runs in the git directory, or None outside git."""
    from .git import GitError, git  # A run that is named and has its link is found without git.

    try:
        output = git(project, "rev-parse", "--show-prefix", "--absolute-git-dir")
    except GitError:
        return None
    prefix, _, git_directory = output.partition("\n")
    name = f"runs-{file_name(prefix.rstrip('/'))}" if prefix else "runs"
    return os.path.join(git_directory, "agentgen", name)


def _create_work_tree_home(project: str) -> str:
    """Create `project`'s RUNS directory, with a .gitignore that hides it, and return its path."""
    path = os.path.join(project, RUNS)
    os.makedirs(path, exist_ok=True)
    ignore = os.path.join(path, ".gitignore")
    if not os.path.lexists(ignore):
        write_text(ignore, "*\n")
    return os.path.realpath(path)


def list_homes(project: str) -> list[str]:
    """Return the directories that can hold `project`'s runs, or links to them."""
    return list(filter(None, [_find_git_home(project), os.path.join(project, RUNS)]))


def create_state_directory(project: str, name: str, *parts: str) -> str:
    """Create a directory for files that belong to no run. In git, it is outside the work tree."""
    git_home = _find_git_home(project)
    if git_home:
        path = os.path.join(os.path.dirname(git_home), name, *parts)
    else:
        path = os.path.join(_create_work_tree_home(project), f".{name}", *parts)
    os.makedirs(path, exist_ok=True)
    return path


class Run:
    def __init__(self, folder: str) -> None:
        self.folder = os.path.realpath(folder)
        self.id = os.path.basename(self.folder)
        self.branch = f"agentgen/{self.id}"
        self._journal = self._lock = -1
        self._read = 0
        self._synced = 0.0

    @classmethod
    def create(cls, project: str, under: str | None) -> Run:
        """A new run, locked. It cannot be found until it has its DEFINITION."""
        name = f"{time.strftime('%m%d-%H%M')}-{os.urandom(3).hex()}"
        git_home = _find_git_home(project)
        if git_home and not os.path.lexists(os.path.join(project, CONFIG)):
            links = os.path.realpath(git_home)  # Without `init`, the work tree gets no link.
            os.makedirs(links, exist_ok=True)
        else:
            links = _create_work_tree_home(project)
        run = cls(os.path.join(under or git_home or links, name))
        os.makedirs(run.folder)
        write_text(run.path(".gitignore"), "*\n")
        run.lock()
        if os.path.dirname(run.folder) != links:
            is_inside = run.folder.startswith(project + os.sep)  # Then the two can move together.
            target = os.path.relpath(run.folder, links) if is_inside else run.folder
            os.symlink(target, os.path.join(links, name))
        return run

    @classmethod
    def all(cls, project: str, under: str | None = None) -> list[Run]:
        """The project's runs, or those in the folder `under`, with the latest first."""
        homes = [under] if under else list_homes(project)
        runs = {}
        for home in homes:
            for name in names_in(home):
                if os.path.isfile(os.path.join(home, name, DEFINITION)):
                    runs[name] = cls(os.path.join(home, name))
        return sorted(runs.values(), key=Run._made_at, reverse=True)

    def _made_at(self) -> int:
        return os.stat(self.path("lock" if os.path.exists(self.path("lock")) else "")).st_mtime_ns

    @classmethod
    def find(cls, project: str, name: str | None, under: str | None = None) -> Run:
        """The named run, or the latest."""
        home = under or os.path.join(project, RUNS)
        if name and os.path.isfile(os.path.join(home, name, DEFINITION)):
            return cls(os.path.join(home, name))
        runs = {run.id: run for run in cls.all(project, under)}
        location = under or project
        if name and name not in runs:
            raise UserError(f'no run "{name}" in {location}{did_you_mean(name, runs)}')
        if not runs:
            raise UserError(f"no run in {location}; start one with `pool run FILE` or /agent-pool")
        return runs[name or next(iter(runs))]

    def belongs_to(self, project: str) -> bool:
        """Whether the run's folder is in the project, and so has moved or been copied with it."""
        is_inside = self.folder.startswith(project + os.sep)
        return is_inside or os.path.dirname(self.folder) == _find_git_home(project)

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    def answer_path(self, task: str) -> str:
        return f"{self.folder}/answers/{file_name(task)}.md"

    def log_path(self, task: str, launch: int, kind: str) -> str:
        return f"{self.folder}/logs/{file_name(task)}.{launch}.{kind}"

    def diff_path(self, task: str) -> str:
        return f"{self.folder}/diffs/{file_name(task)}.diff"

    def rewind(self) -> None:
        self._read = 0

    def new_records(self) -> list[dict[str, Any]]:
        """Those since the last call. A line that a crash left unfinished never happened."""
        with open(self.path(JOURNAL), "rb") as file:
            file.seek(self._read)
            data = file.read()
        whole = data[: data.rfind(b"\n") + 1]
        self._read += len(whole)
        return [json.loads(line) for line in whole.splitlines()]

    def append(self, record: dict[str, Any], is_milestone: bool) -> None:
        """One write, so kill -9 loses nothing; a power cut can lose the last second."""
        line = json.dumps(record).encode() + b"\n"
        while line:
            line = line[os.write(self._journal, line) :]
        if is_milestone and time.monotonic() > self._synced + 1:
            os.fsync(self._journal)
            self._synced = time.monotonic()

    def lock(self) -> None:
        """Become the only writer. The kernel lets go when this process ends, however it ends."""
        self._lock = os.open(self.path("lock"), os.O_RDWR | os.O_CREAT, 0o666)
        deadline = time.monotonic() + 2  # A killed driver takes a moment to go.
        while not try_lock(self._lock, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise UserError(f"run {self.id} is still going; watch it, or cancel it first")
            time.sleep(0.01)
        if os.path.exists(self.path(CANCEL)):
            os.unlink(self.path(CANCEL))
        for part in ("answers", "diffs", "logs"):
            os.makedirs(self.path(part), exist_ok=True)
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND
        self._journal = os.open(self.path(JOURNAL), flags, 0o666)
        with open(self._journal, "rb", closefd=False) as file:
            os.ftruncate(self._journal, file.read().rfind(b"\n") + 1)

    def unlock(self) -> None:
        os.close(self._journal)
        os.close(self._lock)

    def is_live(self) -> bool:
        return is_locked(self.path("lock"))


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return not try_lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def digest(path: str) -> str:
    try:
        if os.path.islink(path):
            return os.readlink(path)
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()
    except OSError:
        return ""
