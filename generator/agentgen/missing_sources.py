"""Distinguishes a deleted definition from one that is only unavailable.

A plan deletes the output of every definition that was not loaded. That is correct only if the
definition was deleted from a definitions directory that is otherwise completely readable.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from agentgen import markers
from agentgen.definitions.sources import is_definition
from agentgen.findings import Finding
from agentgen.hosts import HOSTS
from agentgen.model.output import Target
from agentgen.plan import Change
from agentgen.project import Project
from agentgen.runtime.names import CONFIG

_SKIP_WORKTREE_TAG = "S"
_SUBMODULE_MODE = "160000"


def find_missing_sources(
    project: Project, targets: Sequence[Target], changes: Sequence[Change]
) -> list[Finding]:
    """Return an error for each unavailable source that makes `changes` unsafe to apply."""
    if not changes:
        return []
    deletions = _group_deletions_by_source(targets[0].origin, changes)
    loaded_sources = set(map(markers.escape_source, project.documents)) if deletions else set()
    orphans = {source: paths for source, paths in deletions.items() if source not in loaded_sources}
    return (
        list(_check_git_checkout(project))
        or list(_check_orphans(project, orphans))
        or list(_check_config(project, targets, deletions))
    )


def _group_deletions_by_source(origin: str, changes: Sequence[Change]) -> dict[str, list[str]]:
    deletions: dict[str, list[str]] = {}
    for change in changes:
        if change.wanted is not None or change.old is None:
            continue
        # With --force, a global plan also deletes files whose sources are in another project.
        if origin and markers.state(origin + change.path, change.old) != "ours":
            continue
        if source := markers.get_source(change.old):
            deletions.setdefault(source, []).append(change.path)
    return deletions


def _check_git_checkout(project: Project) -> Iterator[Finding]:
    """Report the sources that are in git's index but that git has not checked out."""
    from agentgen import git  # A run with no changes does not need to import subprocess.

    directory = os.path.realpath(os.path.join(project.root, project.config.definitions))
    pathspecs = (CONFIG, os.path.relpath(directory, project.root))
    for entry in git.ask(project.root, "ls-files", "-z", "-t", "--stage", "--", *pathspecs):
        metadata, _, path = entry.partition("\t")
        tag, mode, *_ = metadata.split()
        if tag == _SKIP_WORKTREE_TAG and not project.has(path):
            if path == CONFIG or is_definition(path) or mode == _SUBMODULE_MODE:
                message = "git has not checked out this path; add it with `git sparse-checkout add`"
                yield Finding(path, 1, "missing-source", message)
        elif mode == _SUBMODULE_MODE and project.has(path) and not project.has(f"{path}/.git"):
            message = "this submodule is not checked out; run `git submodule update --init`"
            yield Finding(path, 1, "missing-source", message)


def _check_orphans(project: Project, orphans: dict[str, list[str]]) -> Iterator[Finding]:
    """`orphans` maps each source that was not loaded to the paths of its generated files."""
    directory = project.config.definitions
    is_missing = not Path(project.root, directory).is_dir()
    # Deleting the last definition also leaves an empty directory, but only one orphan.
    is_emptied = not project.documents and len(orphans) > 1
    if orphans and (is_missing or is_emptied):
        message = (
            "the definitions directory is missing or has no definitions; restore it, or set "
            f"`definitions` in {CONFIG}. To delete all generated files, run `agentgen remove`"
        )
        yield Finding(directory, 1, "missing-source", message)
        return
    for source, output_paths in orphans.items():
        if reason := _get_exclusion_reason(project, source):
            message = (
                f"this definition is not loaded, since {reason}; "
                f"restore it, or delete {', '.join(output_paths)} to drop the agent"
            )
            yield Finding(source, 1, "missing-source", message)


def _get_exclusion_reason(project: Project, source: str) -> str | None:
    """Return why `source` is not loaded, or None if it was deleted or moved with its directory."""
    directory = project.config.definitions
    prefix = markers.escape_source(f"{directory}/")
    if not source.startswith(prefix):
        suffixes = (path.removeprefix(directory) for path in project.documents)
        has_moved = any(source.endswith(markers.escape_source(suffix)) for suffix in suffixes)
        return None if has_moved else f'it is outside `definitions` ("{directory}")'
    for parent in PurePosixPath(source.removeprefix(prefix)).parents[:-1]:
        if Path(project.root, directory, parent).is_symlink():
            return f"{directory}/{parent} is a symlink"
    return None


def _check_config(
    project: Project, targets: Sequence[Target], deletions: dict[str, list[str]]
) -> Iterator[Finding]:
    """Without a config file, `hosts` has its default value and no host was deliberately dropped."""
    for target in targets:
        if target.host in project.config.hosts or project.has(CONFIG):
            continue
        prefix = f"{target.folder}/"
        if any(path.startswith(prefix) for paths in deletions.values() for path in paths):
            message = (
                f"this file is missing, so the agents for {HOSTS[target.host].TITLE} would be "
                "deleted; restore it, or run `agentgen init`"
            )
            yield Finding(CONFIG, 1, "missing-source", message)
