"""Keeps a command in the read-only shell away from OpenCode 2's background service.

Clients share that service. One that runs outside would write to the project for a confined
`opencode run`, and one that a confined command started would lose the user's later writes. So the
command gets a copy of the user's configuration in which the service is switched off. Its clients
then start a private server, which is confined like them.
"""

from __future__ import annotations

import os

from ...guard import store, system
from ...guard.scope import Scope
from . import user_folders

_SERVICE = "service.json"
# `opencode service start` ignores "disabled". The service dies at once with no folder of settings.
_SWITCHED_OFF = b'{"disabled": true, "env": {"OPENCODE_CONFIG_DIR": "/dev/null"}}\n'


def prepare(scope: Scope) -> None:
    config = os.path.abspath(user_folders()[-1])
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    settings = os.path.join(config, _SERVICE)
    if system.read(settings) == _SWITCHED_OFF:
        return  # This command was started by another confined one.
    # These hold the service's password, which a command that clears its environment would find.
    scope.hidden += [settings, os.path.join(state, "opencode")]
    try:
        copy = os.path.join(store.folder_for(scope.owner, scope), "opencode")
        _copy_config(config, copy)
    except OSError:
        copy = os.devnull  # OpenCode then does not start at all.
    os.environ["OPENCODE_CONFIG_DIR"] = copy


def _copy_config(config: str, copy: str) -> None:
    if system.read(os.path.join(copy, _SERVICE)) != _SWITCHED_OFF:
        system.write(os.path.join(copy, _SERVICE), _SWITCHED_OFF)
    names = os.listdir(config) if os.path.isdir(config) else []
    for name in set(names).difference(os.listdir(copy)):
        try:
            os.symlink(os.path.join(config, name), os.path.join(copy, name))
        except FileExistsError:
            continue  # A command that runs beside this one was first.
