"""What Claude Code needs of a command in the read-only shell."""

from __future__ import annotations

from ...guard.scope import Scope

_SAVES_FOLDER = "pwd -P >| "


def prepare(scope: Scope) -> None:
    """The host ends each command by writing its working folder to a new temporary file."""
    _, found, quoted = scope.argv[-1].rpartition(_SAVES_FOLDER)
    if found and quoted.rstrip("'").endswith("-cwd"):
        if quoted.startswith("'"):
            import shlex  # It is slow to import, and few paths need quotes.

            quoted = shlex.split(quoted)[0]
        scope.host_files.append(quoted)
