"""A policy is one agent's rules on one host, as `generate` stored them for the guard."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

from ..errors import UserError
from ..names import SUPPORT
from ..rules import ALL, Grants, Rule
from . import repository
from .spec import encode_spec

FORMAT = 1
KEYS = ("tools", "ask", "deny")


class Policy(NamedTuple):
    name: str
    grants: Grants
    support: str  # The folder that holds the policies, with links resolved.
    started_in: str  # The folder in which the host was started.

    @property
    def root(self) -> str:
        """The project, where path patterns start."""
        if os.path.basename(self.support) == SUPPORT:
            return os.path.dirname(self.support)
        return repository.work_tree(self.started_in)

    def build_sandbox_spec(self, session_directory: str) -> str:
        """Return the spec for a command of a session that is now in `session_directory`."""
        directories = [self.root]
        if not repository.inside(os.path.realpath(session_directory), self.root):
            directories.append(session_directory)
        return encode_spec(
            directories, [str(rule.pattern) for rule in self.grants.read_restrictions]
        )


def path_of(support: str, host: str, name: str) -> str:
    return f"{support}/policy/{host}/{name}.json"


def load(support: str, host: str, name: str, started_in: str) -> Policy:
    path = path_of(support, host, name)
    try:
        with open(path, "rb") as file:
            grants = grants_in(json.loads(file.read()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        fix = "ask the user to run `agentgen generate --force`"
        raise UserError(f"{name}'s limits cannot be read from {path} ({why}); {fix}") from None
    return Policy(name, grants, os.path.realpath(support), started_in)


def grants_in(stored: dict[str, Any]) -> Grants:
    if stored["format"] != FORMAT:
        raise ValueError("another version of agentgen wrote it")
    tools, ask, deny = (tuple(map(_rule, stored[key])) for key in KEYS)
    return Grants(tools, ask, deny, "writable" if stored["shell"] == "writable" else "read-only")


def _rule(text: str) -> Rule:
    name, _, pattern = text.partition("(")
    return Rule(ALL if name == "all" else name, pattern[:-1] or None)
