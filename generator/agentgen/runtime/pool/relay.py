"""The calls that a host's plugin, hook or model makes for the pool.

A worker's hook runs before each tool call, so this module imports little.
"""

from __future__ import annotations

import os
import shlex

from .. import hosts
from ..errors import UserError

MAIN = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "main.py")
# People do not type these, so the help leaves them out.
VERBS = ("start", "serve", "hook")


def main(verb: str, host: str, *arguments: str) -> int:
    """Pass `pool VERB HOST ...` to that host's pool/command.py."""
    verbs = hosts.module(host, "pool.command").VERBS if host in hosts.carried() else {}
    if verb not in verbs:
        raise UserError(f'`pool {verb}` is not for "{host}"; run `agentgen generate`')
    code: int = verbs[verb](*arguments)
    return code


def helper() -> str:
    """The shell words that run this runtime's pool."""
    return f"python3 -I -S {shlex.quote(min(os.path.relpath(MAIN), MAIN, key=len))} pool"
