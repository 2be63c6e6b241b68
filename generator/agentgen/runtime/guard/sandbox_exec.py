"""Confines a command with macOS's sandbox-exec."""

from __future__ import annotations

import os

from . import system
from .outputs import Outputs
from .scope import Scope

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"


def run(scope: Scope) -> int:
    with Outputs(scope, must_exist=False) as outputs:
        options = options_for(scope.protected, outputs.paths, scope.hidden, scope.denied_paths)
        argv = [_SANDBOX_EXEC, *options, *scope.argv]
        pid = os.posix_spawn(argv[0], argv, os.environ, setsigdef=system.IGNORED_SIGNALS)
        return system.wait(pid)


def options_for(
    protected: list[str], writable: list[str], hidden: list[str], denied: list[str]
) -> list[str]:
    """The last matching rule wins. Paths go in as parameters, so they are never profile code."""
    rules = dict.fromkeys(protected, "deny file-write*")
    rules.update(dict.fromkeys(writable, "allow file-write*"))
    rules.update(dict.fromkeys(map(os.path.realpath, hidden), "deny file-read* file-write*"))
    ordered_rules = [(path, rules[path]) for path in sorted(rules, key=len)]
    # Metadata stays readable, so that git does not report a tracked file as deleted.
    ordered_rules += [(path, "deny file-read-data file-write*") for path in denied]
    profile = "(version 1)(allow default)"
    options = []
    for number, (path, rule) in enumerate(ordered_rules):
        profile += f'({rule} (subpath (param "P{number}")))'
        options += ["-D", f"P{number}={path}"]
    return [*options, "-p", profile]
