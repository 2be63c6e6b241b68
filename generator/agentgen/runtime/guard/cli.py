"""The guard's entry points. Hosts call them; people do not.

HOST ...                           a host's hook or plugin; see hosts/HOST/guard.py
HOST-ACTION ...                    another step that the same file defines
guest[-ask] SUPPORT HOST AGENT     a hook in an agent's own file; see guest/
guest-shell OWNER SPEC SCRIPT      a command that such a hook has marked
confine OWNER SPEC COMMAND...      runs a command in the read-only shell; see spec.py
try METHOD SPEC COMMAND...         the same with a given method, for the self-test
"""

from __future__ import annotations

import sys

from .. import hosts
from ..errors import UserError


def main(argv: list[str]) -> int:
    """Any failure exits non-zero, which each host's hook or plugin turns into a refusal."""
    try:
        return _run(argv[0] if argv else "", argv[1:])
    except UserError as error:
        print(f"agentgen: {error}", file=sys.stderr)
        return 2


def _run(action: str, arguments: list[str]) -> int:
    if action in ("confine", "try") and len(arguments) > 2:
        from . import confine

        name, spec, *command = arguments
        return confine.run(name if action == "try" else confine.method(), name, spec, command)
    if action == "guest-shell" and len(arguments) == 3:
        from .guest import shell

        return shell.run(*arguments)
    if action in ("guest", "guest-ask") and len(arguments) == 3:
        from .guest import hook

        return hook.main(arguments, only_asks=action == "guest-ask")
    host, _, step = action.partition("-")
    if host not in hosts.carried():
        raise UserError(__doc__)
    if step == "shell":  # It runs before each confined command, and needs none of the rules.
        return int(hosts.module(host, "shell").run(*arguments))
    code: int = hosts.module(host, "guard").main(step, arguments)
    return code
