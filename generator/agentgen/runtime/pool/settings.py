"""How a run is carried out: options, over the task file's settings, over the project's."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .. import hosts
from ..errors import UserError
from ..names import PLUGIN, SUPPORT
from . import values

DEFAULTS_FILE = "pool.json"
DEFAULTS_FORMAT = 1


class Settings(NamedTuple):
    size: int = 5
    retries: int = 1
    timeout: float = 3600
    backoff: float = 5
    max_cost: float | None = None
    isolation: str = "none"
    setup: str | None = None
    check: str | None = None
    baseline_check: bool = True
    git_hooks: bool = True
    review: str | None = None
    review_rounds: int = 2
    tick: bool = False
    signal_dir: str | None = None
    host: str | None = None
    permission_mode: str | None = None
    allow: Sequence[str] = ()
    models: Mapping[str, Mapping[str, str]] | None = None

    def model_named(self, name: str | None) -> str | None:
        """This host's name for a model, by the project's [models] table."""
        return (self.models or {}).get(name or "", {}).get(self.host or "", name)

    def updated(self, changes: Mapping[str, Any]) -> Settings:
        """Allow rules add up. Any other setting replaces the earlier one."""
        allow = list(dict.fromkeys([*self.allow, *changes.get("allow", ())]))
        return self._replace(**{**changes, "allow": allow})


def _checking_mode(value: object) -> str:
    """A file that comes with a clone must not be able to switch the permission checks off."""
    if any(value in hosts.module(host, "pool").UNCHECKED_MODES for host in hosts.carried()):
        raise ValueError("must keep the permission checks on")
    return str(value)


_PROJECT_KEYS: dict[str, Callable[[Any], object]] = {
    "size": values.slots,
    "retries": values.count,
    "timeout": values.seconds,
    "max_cost": values.dollars,
    "isolation": values.isolation,
    "setup": str,
    "check": str,
    "baseline_check": values.parse_boolean,
    "git_hooks": values.parse_boolean,
    "review": str,
    "review_rounds": values.count,
    "host": values.host,
    "signal_dir": str,
    "permission_mode": _checking_mode,
    "allow": list,
}


def checked(table: Mapping[str, object], source: str) -> dict[str, Any]:
    """The [pool] table with its values parsed."""
    result = {}
    for key, parse in _PROJECT_KEYS.items():
        if key not in table:
            continue
        try:
            result[key] = parse(table[key])
        except ValueError as error:
            raise UserError(f"{source}: pool.{key} {error}, not {table[key]!r}") from None
    return result


def generated_defaults(project: str) -> dict[str, Any]:
    """Return what `generate` copied from agentgen.toml: for `project`, else with --global."""
    user_directories = [hosts.module(host).user_folder() for host in hosts.carried()]
    global_supports = [os.path.join(directory, PLUGIN) for directory in user_directories]
    for folder in (os.path.join(project, SUPPORT), *global_supports):
        path = os.path.join(folder, DEFAULTS_FILE)
        if not os.path.exists(path):
            continue
        try:
            with open(path, encoding="utf-8-sig") as file:
                data = json.load(file)
            if data["format"] == DEFAULTS_FORMAT:
                return checked(data["pool"], path) | {"models": data["models"]}
        except (ValueError, LookupError, TypeError):
            pass
        raise UserError(f"{path} is damaged or from another version; run `agentgen generate`")
    return {}


def list_project_hosts(project: str) -> list[str]:
    """Return the hosts that `generate` wrote agents for in `project`, or else every host."""
    try:
        with open(os.path.join(project, SUPPORT, DEFAULTS_FILE), encoding="utf-8-sig") as file:
            selected = json.load(file)["hosts"]
        return [name for name in hosts.carried() if name in selected] or hosts.carried()
    except (OSError, ValueError, LookupError, TypeError):
        return hosts.carried()
