"""What `generate` and `remove` change in Claude Code's settings files."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from agentgen import files
from agentgen.findings import Finding, Rejected
from agentgen.hosts.claude import SETTINGS
from agentgen.model.output import Edit, Target
from agentgen.runtime.guard import repository
from agentgen.runtime.hosts.claude import hooks, settings
from agentgen.runtime.names import SUPPORT

# What release 0.2.0 added to .git/info/exclude.
_EXCLUSION = "# agentgen keeps its hooks in this file too.\n**/.claude/settings.local.json\n"


def edits(root: str, target: Target, wanted: hooks.Hooks) -> Iterator[Edit]:
    path = f"{target.folder}/{SETTINGS}"
    if target.scope != "project":
        yield Edit(path, partial(merge, path, wanted))
        return
    script = f"{hooks.SCRIPTS}/hook.sh" if wanted else ""
    yield Edit(path, partial(merge, path, wanted), required_script=script)
    yield from _remove_local_hooks(root)


def _remove_local_hooks(root: str) -> Iterator[Edit]:
    """Yield edits that remove the entries which release 0.2.0 kept in settings.local.json."""
    # In a monorepo or a linked worktree, the two personal files lie outside the project.
    local = _from(root, settings.local_path(root))
    try:
        old = files.read_raw(root, local) if os.path.exists(os.path.join(root, local)) else None
        new = merge(local, {}, old, force=False)
    except Rejected:
        return  # A broken or edited personal file must not stop the team's files.
    if new == old or _has_vendored_neighbour(root):
        return
    git_directory = repository.git_folder(repository.work_tree(root))
    if git_directory and new is None:
        exclude = _from(root, os.path.join(git_directory, "info", "exclude"))
        yield Edit(exclude, lambda text, _: text and text.replace(_EXCLUSION, ""), personal=True)
    yield Edit(local, partial(merge, local, {}), personal=True)


def _from(root: str, path: str) -> str:
    shown = files.shown_path(root, path)
    if repository.inside(os.path.normpath(shown), repository.work_tree(root)):
        return os.path.relpath(shown, root).replace(os.sep, "/")
    return shown


def _has_vendored_neighbour(root: str) -> bool:
    """Return whether an unconverted project or worktree still relies on the shared entries."""
    from agentgen import git  # Most runs take nothing out, and need not load subprocess.

    script = f"{SUPPORT}/guard-hooks.json"
    listing = (
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        f":(glob)**/{script}",
    )
    for tree in repository.work_trees(repository.work_tree(root)):
        for path in git.ask(tree, *listing):
            found = Path(tree, path)
            if found.exists() and found != Path(root, script):
                return True
    return False


def merge(path: str, wanted: hooks.Hooks, text: str | None, force: bool) -> str | None:
    try:
        return hooks.merge(wanted, text, force)
    except json.JSONDecodeError as error:
        message = f"this is not valid JSON ({error.msg}); mend it so that the hooks can be added"
        raise Rejected(Finding(path, error.lineno, "bad-syntax", message)) from None
    except hooks.Malformed:
        message = '`hooks` must map each event to a list of {"hooks": [...]}; mend it'
        raise Rejected(Finding(path, 1, "bad-value", message)) from None
    except hooks.Edited:
        before = (text or "").partition("agentgen")[0]
        message = "agentgen's hook was edited; undo the edit, or pass --force to discard it"
        raise Rejected(Finding(path, before.count("\n") + 1, "conflict", message)) from None
