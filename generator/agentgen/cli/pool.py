"""`agentgen pool`: the runtime's command line, with agentgen.toml, the roles and a live table."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from agentgen.runtime.pool import cli

if TYPE_CHECKING:
    from argparse import ArgumentParser

    from agentgen.runtime.pool.bundled_roles import BundledRoles
    from agentgen.runtime.pool.store import Run
    from agentgen.runtime.pool.views import View

PROGRAM = "agentgen pool"


def main(argv: list[str]) -> int:
    return cli.dispatch(argv, PROGRAM, _defaults, _table, _render_roles)


def parser() -> "ArgumentParser":
    from agentgen.runtime.pool import options

    return options.parser(PROGRAM)


def _defaults(project: str) -> dict[str, Any]:
    from agentgen.runtime.names import CONFIG
    from agentgen.runtime.pool import settings

    if not os.path.lexists(os.path.join(project, CONFIG)):
        return {}
    from agentgen import config

    loaded = config.load(project)
    return settings.checked(loaded.pool, CONFIG) | {"models": loaded.models}


def _table(run: "Run") -> "View":
    from agentgen.cli.pool_table import LiveTable

    return LiveTable(run)


def _render_roles(host: str, project: str, roles: Collection[str]) -> "BundledRoles":
    from agentgen.bundled_roles import render_roles

    return render_roles(host, project, roles)
