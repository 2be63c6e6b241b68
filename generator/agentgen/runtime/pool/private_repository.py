"""Private git repositories, which read the user's objects and share nothing writable with them.

https://git-scm.com/docs/gitrepository-layout describes the files that are written here.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
from collections import Counter

from ..guard import repository, system
from .git import GitError, git, listed

# These describe the user's own git directory, or point into it.
_EXCLUDED_KEYS = (
    *("core.repositoryformatversion", "core.bare", "core.worktree", "core.hookspath"),
    *("extensions.", "include.", "includeif."),
)
# With other values `git add` overlooks changes. What `git init` finds out about the file system
# is written after these, and so overrides them.
_OVERRIDES = """\
[core]
    sparseCheckout = false
    ignoreCase = false
    ignoreStat = false
    symlinks = true
    trustctime = true
    checkStat = default
    fsmonitor =
    splitIndex = false
    untrackedCache = false
[index]
    sparse = false
[gc]
    auto = 0
[maintenance]
    auto = false
"""
_NOT_BARE = "[core]\n    bare = false\n    logAllRefUpdates = true\n"
_STAGE_ATTEMPTS = 20
_COPIED_PATHS = ("info/exclude", "info/attributes", "shallow", "git-crypt")
_COPIED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/replace")


def create_repository(project: str, target: str) -> None:
    """Create the git directory `target`, with copies of the config and refs of `project`.

    If `target` exists, it keeps its objects.
    """
    source = get_common_directory(project)
    config = read_project_config(project)
    formats = {
        "GIT_DEFAULT_REF_FORMAT": "files",
        "GIT_DEFAULT_HASH": dict(config).get("extensions.objectformat") or "sha1",
    }
    os.makedirs(target, exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(f"{target}/config")
    git(target, "init", "--quiet", "--template=", "--bare", env=formats)
    write_alternates(target, [source])
    entries = [_format_entry(*entry) for entry in config if not entry[0].startswith(_EXCLUDED_KEYS)]
    detected = os.fsdecode(system.read(f"{target}/config"))
    system.write(f"{target}/config", "".join([*entries, _OVERRIDES, detected, _NOT_BARE]))
    refs = git(project, "for-each-ref", "--format=%(objectname) %(refname)", *_COPIED_REFS)
    system.write(f"{target}/packed-refs", refs and f"{refs}\n")
    for name in _COPIED_PATHS:
        if os.path.isdir(f"{source}/{name}"):
            shutil.copytree(f"{source}/{name}", f"{target}/{name}", dirs_exist_ok=True)
        elif os.path.isfile(f"{source}/{name}"):
            system.write(f"{target}/{name}", system.read(f"{source}/{name}"))


def write_alternates(target: str, sources: list[str]) -> None:
    """Let the git directory `target` read the git and LFS objects of those in `sources`."""
    lines = (f"{source}/objects\n" for source in sources)
    system.write(f"{target}/objects/info/alternates", "".join(lines))


def get_common_directory(project: str) -> str:
    """Return the git directory that holds the objects of the repository of `project`."""
    directory = repository.git_folder(repository.work_tree(project))
    if not directory:
        raise GitError(f"{project} is not in a git repository")
    return directory


@functools.cache
def read_project_config(project: str) -> list[tuple[str, str]]:
    """Return the config entries that apply in `project` but not elsewhere, as after `includeIf`."""
    shared = Counter(git("/", f"--git-dir={os.devnull}", "config", "-z", "--list").split("\0"))
    entries = []
    for entry in listed(project, "config", "--list"):
        shared[entry] -= 1
        if shared[entry] < 0:
            key, separator, value = entry.partition("\n")
            if key == "lfs.storage":  # A relative path starts at the git directory.
                value = os.path.join(get_common_directory(project), value)
            entries.append((key, value if separator else "true"))
    return entries


def _format_entry(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, separator, name = rest.rpartition(".")
    header = f"{section} {_quote(subsection)}" if separator else section
    return f"[{header}]\n    {name} = {_quote(value)}\n"


def _quote(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))


def publish_commit(project: str, directory: str, source_ref: str, branch: str) -> None:
    """Point the user's `branch` at `source_ref` of the private repository in `directory`."""
    private_objects = os.path.join(directory, ".git/lfs/objects")
    for parent, _, names in os.walk(private_objects):
        target = os.path.join(
            get_common_directory(project), "lfs/objects", os.path.relpath(parent, private_objects)
        )
        for name in names:
            if not os.path.exists(f"{target}/{name}"):
                os.makedirs(target, exist_ok=True)
                temporary = shutil.copy(f"{parent}/{name}", f"{target}/{name}.{os.getpid()}")
                os.replace(temporary, f"{target}/{name}")
    options = ("--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head")
    settings = ("protocol.file.allow=always", "fetch.recurseSubmodules=no")
    refspec = f"+{source_ref}:refs/heads/{branch}"
    git(project, "fetch", *options, directory, refspec, settings=settings)


class Repository:
    """Runs git on the private `git_directory`, with the files of `work_tree`."""

    def __init__(self, project: str, git_directory: str, work_tree: str) -> None:
        self.project, self.git_directory, self.work_tree = project, git_directory, work_tree

    def run(self, *args: str, stdin: str = "") -> str:
        # Without these options, git would search the parent directories if .git were deleted.
        options = (f"--git-dir={self.git_directory}", "--work-tree=.")
        return git(self.work_tree, *options, *args, stdin=stdin)

    def list_entries(self, command: str, *args: str) -> list[str]:
        """Return the NUL-separated output of a command such as ls-files."""
        return [entry for entry in self.run(command, "-z", *args).split("\0") if entry]

    def run_on_paths(self, paths: list[str], *args: str) -> None:
        options = ("--pathspec-from-file=-", "--pathspec-file-nul")
        self.run("--literal-pathspecs", *args, *options, stdin="\0".join(paths))

    def stage_all(self, *args: str) -> None:
        """Run `git add --all` with `args`, also on the files that the index marks as unchanged."""
        flagged = []
        for entry in self.list_entries("ls-files", "-v"):
            tag, path = entry[0], entry[2:]
            # A skip-worktree entry with no file lies outside a sparse checkout; it is not deleted.
            if tag == "h" or (tag in "Ss" and os.path.lexists(f"{self.work_tree}/{path}")):
                flagged.append(path)
        if flagged:
            for option in ("--no-assume-unchanged", "--no-skip-worktree"):
                self.run("update-index", option, "-z", "--stdin", stdin="\0".join(flagged))
        self.run("-c", "core.sparseCheckout=false", "add", "--all", *args)

    def stage_all_readable(self) -> None:
        """Stage all files of a work tree that others are changing, except unreadable ones."""
        for attempts_left in reversed(range(_STAGE_ATTEMPTS)):
            try:
                self.stage_all("--ignore-errors")
                return
            except GitError as error:
                if error.exit_code == 1:  # It skipped something, and staged the rest.
                    return
                if not attempts_left:  # It also fails if a file disappears while it runs.
                    raise

    def commit_tree(self, tree: str, parents: list[str], message: str) -> str:
        """Create a commit under the user's identity, or under agentgen's if they have none."""
        options = [word for parent in parents for word in ("-p", parent)]
        identity = get_identity_options(self.project)
        return self.run(*identity, "commit-tree", tree, *options, stdin=message)


@functools.cache
def get_identity_options(project: str) -> list[str]:
    """Return git options that name the user as author, whatever a worker has configured."""
    try:
        name, _, rest = git(project, "var", "GIT_AUTHOR_IDENT").partition(" <")
        email = rest.partition(">")[0]
    except GitError:
        name, email = "agentgen", "agentgen@localhost"
    return ["-c", f"user.name={name}", "-c", f"user.email={email}"]
