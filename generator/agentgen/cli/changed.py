"""The published pre-commit hooks: run a command in each project whose files have changed."""

import contextlib
import os
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from agentgen import git
from agentgen import project as projects
from agentgen.cli.report import print_findings, say
from agentgen.findings import Rejected
from agentgen.hosts import watched
from agentgen.runtime.names import CONFIG, SUPPORT
from agentgen.tooling import hook


def in_changed_projects(command: Callable[[], int], named: Sequence[str]) -> int:
    """This runs at the repository's root. `named` are the files that pre-commit has picked."""
    # pre-commit names no deleted file, and none that its `exclude` hides.
    start, end = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    span = f"{start}...{end}" if start and end else "--cached"
    changed = [*named, *git.ask(".", "diff", "--name-only", "--no-renames", "-z", span, "--")]
    code = 0
    for prefix in _projects():
        paths = [path.removeprefix(prefix) for path in changed if path.startswith(prefix)]
        with contextlib.chdir(prefix or "."):
            if paths and _concern_the_project(paths):
                say(f"In {prefix or './'}:")
                code = max(code, _reporting(command))
    return code


def _projects() -> list[str]:
    """The folder of each project, with a final slash. The repository's root is the empty one."""
    below = [path.removesuffix(CONFIG) for path in git.ask(".", "ls-files", "-z", f"*/{CONFIG}")]
    if not below or os.path.exists(CONFIG) or os.path.exists(SUPPORT):
        return ["", *below]
    return below


def _concern_the_project(paths: list[str]) -> bool:
    project = projects.load(os.getcwd())
    patterns = hook.own_files(project) + hook.related_files(project)
    patterns += [f"{host.FOLDER}/" for host in watched(project.config.hosts)]
    return any(fnmatchcase(path, f"{pattern}*") for path in paths for pattern in patterns)


def _reporting(command: Callable[[], int]) -> int:
    try:
        return command()
    except Rejected as rejected:
        print_findings(rejected.findings)
        return 1
