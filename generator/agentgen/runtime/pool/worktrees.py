"""One task's work tree and private repository. Only the task's commit reaches the user's.

The work is always one commit on top of a commit of the run's branch, and each save or merge
replaces that commit. The worker's own commits are squashed into it, so every commit of the run's
branch is one task, exactly as it was checked.

Every method can be repeated after a crash.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..guard import system
from . import private_repository, store
from .git import PLAIN_DIFF, GitError, commit_of, git, succeeds
from .run_branch import RunBranch, is_ancestor
from .secret_values import Secrets
from .store import digest
from .trees import commits, memory, trespass

_CONFLICT_MARK = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


class Commit(NamedTuple):
    id: str
    tree: str
    base: str  # The commit of the run's branch that it stands on.


def safe_name(task: str) -> str:
    """The task's id where a folder and a branch can have that name, or else one close to it."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", task).strip("-")[:40]
    return plain if plain == task else plain + hashlib.sha256(task.encode()).hexdigest()[:8]


def branch_of(run: store.Run, task: str) -> str:
    """The branch that holds a task's work until it has landed."""
    return f"{run.branch}--{safe_name(task)}"


class Worktree:
    def __init__(self, top: str, branch: str, run_branch: RunBranch) -> None:
        self.project, self.top = run_branch.project, top
        self.branch, self.run_branch = branch, run_branch
        self.repository = private_repository.Repository(self.project, f"{top}/.git", top)
        self._git, self._listed = self.repository.run, self.repository.list_entries
        # This lists the files that are not the worker's. It exists once a worker may begin.
        self._record = f"{top}.json"

    def is_ready(self) -> bool:
        return os.path.exists(self._record) and os.path.isdir(self.top)

    def get_saved_commit(self) -> str:
        """Return the commit of the task's branch in the user's repository, or "" if it has none."""
        return commit_of(self.project, f"refs/heads/{self.branch}")

    def create(self, commit: str, alternate: str = "") -> None:
        """Check out `commit`, from the user's repository or the git directory `alternate`."""
        self.delete()
        git_directory = self.repository.git_directory
        private_repository.create_repository(self.project, git_directory)
        if alternate:
            sources = [private_repository.get_common_directory(self.project), alternate]
            private_repository.write_alternates(git_directory, sources)
        store.write_text(f"{git_directory}/HEAD", f"{commit}\n")
        memory.save(self.top, memory.Memory())
        self._git("reset", "--quiet", "--hard")

    def delete(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._record)
        is_linked = os.path.isfile(f"{self.top}/.git")  # Releases up to 0.2.0 made these.
        if os.path.lexists(self.top):
            # What cannot be deleted, such as a container's output, must not stay at this path.
            trash = os.path.normpath(f"{self.top}/../../.trash/{os.urandom(8).hex()}")
            os.makedirs(os.path.dirname(trash), exist_ok=True)
            os.rename(self.top, trash)
            with contextlib.suppress(OSError):
                system.remove(trash)
        if is_linked:
            succeeds(self.project, "worktree", "remove", "--force", "--force", self.top)

    def drop_branch_if_merged(self) -> bool:
        commit = self.get_saved_commit()
        if commit and not is_ancestor(self.project, commit, self.run_branch.get_recorded_tip()):
            return False
        git(self.project, "update-ref", "-d", f"refs/heads/{self.branch}")
        return True

    def record_extras(self, also: Iterable[str] = ()) -> None:
        """Whatever differs from HEAD now is not the worker's, and stays out of its commits.

        A file that the work has changed cannot stay out, so it gets the work's version back.
        """
        dirty = self._dirty()
        names = {*dirty, *also}
        if names:
            tip = self.run_branch.get_recorded_tip()
            own = self._listed("diff", "--name-only", "--no-renames", f"{tip}...HEAD")
            self._discard({name: dirty[name] for name in own if name in dirty})
            names.difference_update(own)
        self.write_extras({name: digest(os.path.join(self.top, name)) for name in names})

    def add_extras(self, names: Iterable[str]) -> None:
        digests = {name: digest(os.path.join(self.top, name)) for name in names}
        self.write_extras(digests | self.extras())

    def write_extras(self, digests: dict[str, str]) -> None:
        store.replace_text(self._record, json.dumps(digests))

    def extras(self) -> dict[str, str]:
        digests: dict[str, str] = json.loads(store.read_text(self._record))
        return digests

    def untouched_extras(self) -> list[str]:
        extras = self.extras()
        return [name for name in extras if digest(f"{self.top}/{name}") == extras[name]]

    def unsaved(self) -> set[str]:
        return self._dirty().keys() - self.untouched_extras()

    def unsettled_conflicts(self) -> list[str]:
        """The files that are still as a merge left them. Not every conflict has markers."""
        merging = os.path.join(memory.git_folder(self.top), "MERGE_HEAD")
        if not os.path.exists(merging):
            return []
        after_merge = os.stat(merging).st_ctime_ns + 1
        names = self._listed("diff", "--name-only", "--diff-filter=U")
        return [one for one in names if not trespass.has_changed(f"{self.top}/{one}", after_merge)]

    def find_base(self) -> str:
        """Return the latest commit of the run's branch that the work contains or is merging."""
        heads = filter(None, ["HEAD", commit_of(self.top, "MERGE_HEAD")])
        return self._git("merge-base", self.run_branch.get_recorded_tip(), *heads)

    def stage(self, left_out: Sequence[str] = ()) -> None:
        self.repository.stage_all("--", ".", *(f":(exclude,literal){name}" for name in left_out))

    def commit(self, message: str, private_files: Iterable[str], secrets: Secrets) -> Commit:
        """Commit the index without `private_files` and untouched extras, and publish the commit.

        This concludes a merge. Raises SecretError, with nothing committed, if it has a secret.
        """
        extras, untouched, base = self.extras(), self.untouched_extras(), self.find_base()
        excluded = [*untouched, *private_files]
        if excluded:
            self.repository.run_on_paths(excluded, "reset", "--quiet", base)
        tree = self._git("write-tree")
        changed = self._listed("diff-tree", "-r", "--name-only", base, tree)
        secrets.require_absent(self.top, base, changed)
        commit = self.repository.commit_tree(tree, [base], message) if changed else base
        self._move_head(commit)
        self._git("merge", "--quit")
        self.publish("HEAD", self.branch)
        self.write_extras({name: extras[name] for name in untouched})
        return Commit(commit, tree, base)

    def publish(self, source_ref: str, branch: str) -> None:
        private_repository.publish_commit(self.project, self.top, source_ref, branch)

    def _move_head(self, commit: str) -> None:
        self._git("update-ref", "-m", commits.SQUASH, "--no-deref", "HEAD", commit)

    def restore(self) -> None:
        """Make the files those of the saved commit again, and keep the extras."""
        self._move_head(self.get_saved_commit() or "HEAD")
        self._git("reset", "--quiet")
        extras = self.extras()
        self._discard({name: state for name, state in self._dirty().items() if name not in extras})

    def merge(self, tip: str) -> list[str]:
        """Return the files with conflicts, which stay in place. `commit` concludes the merge."""
        extras = self.extras()
        incoming = self._listed("diff", "--name-only", "--no-renames", f"HEAD...{tip}")
        replaced = extras.keys() & incoming
        if replaced:
            dirty = self._dirty()
            self._discard({name: dirty[name] for name in replaced if name in dirty})
            self.write_extras({name: extras[name] for name in extras.keys() - replaced})
        try:
            identity = private_repository.get_identity_options(self.project)
            self._git(*identity, "merge", "--quiet", "--no-commit", "--no-ff", tip)
        except GitError:
            conflicts = self._listed("diff", "--name-only", "--diff-filter=U")
            if not conflicts:
                raise
            return conflicts
        return []

    def go_back_to(self, commit: str) -> Commit:
        """Make an earlier commit of the work, which changed something, the saved one again."""
        # A folder that came with a merge goes whole, with whatever a command has left in it.
        for folder in self._folders("HEAD") - self._folders(commit):
            shutil.rmtree(os.path.join(self.top, folder), ignore_errors=True)
        git(self.project, "update-ref", f"refs/heads/{self.branch}", commit)
        self.restore()
        tree, base = self._git("rev-parse", f"{commit}^{{tree}}", f"{commit}^").split()
        return Commit(commit, tree, base)

    def changed(self, commit: Commit) -> list[str]:
        return self._listed("diff", "--name-only", "--no-renames", commit.base, commit.id)

    def diff(self, commit: Commit) -> str:
        return self._git(*PLAIN_DIFF, commit.base, commit.id)

    def with_conflict_marks(self, names: Iterable[str]) -> list[str]:
        marked = []
        for name in names:
            with contextlib.suppress(OSError), open(os.path.join(self.top, name), "rb") as file:
                if _CONFLICT_MARK.search(file.read()):
                    marked.append(name)
        return marked

    def _folders(self, commit: str) -> set[str]:
        return set(self._listed("ls-tree", "-r", "-d", "--name-only", commit))

    def _dirty(self) -> dict[str, str]:
        """Each file that differs from HEAD, with git's two letters for how."""
        options = ("--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules")
        entries = self._listed("status", *options)
        # A folder stands for a repository of its own.
        return {entry[3:]: entry[:2] for entry in entries if not entry.endswith("/")}

    def _discard(self, dirty: dict[str, str]) -> None:
        for name in dirty:
            if dirty[name] == "??":
                os.unlink(os.path.join(self.top, name))
        tracked = [name for name in dirty if dirty[name] != "??"]
        if tracked:
            self.repository.run_on_paths(tracked, "checkout", "--quiet", "HEAD")
