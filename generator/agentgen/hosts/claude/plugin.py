"""The Claude Code plugin that this repository is. `scripts/render` writes it."""

from collections.abc import Sequence

from agentgen import __version__
from agentgen.hosts import common
from agentgen.hosts.claude import NAME, pool, write
from agentgen.model.agent import Agent
from agentgen.model.output import Order, Output, Target
from agentgen.runtime.guard.policy import build_key
from agentgen.runtime.names import PLUGIN
from agentgen.texts import json_text

# The repository's root is the plugin, so it runs the runtime's source.
TARGET = Target(NAME, "plugin", "plugin", "plugin", "generator/agentgen/runtime")

_ABOUT = "Six least-privilege subagents, and /agent-pool to keep N of them busy over a task graph."


def plugin_files(agents: Sequence[Agent]) -> list[Output]:
    commands = [pool.COMMAND, f"{PLUGIN}:{pool.COMMAND}"]
    policies = {build_key(NAME, name): text for name, text in write.list_policies(agents).items()}
    outputs = [
        common.render_policies(TARGET, policies),
        *write.files(Order(TARGET, agents, guide={}, has_pool=True)),
        *pool.render_mod(f"{TARGET.folder}/hooks", f"./{TARGET.runtime}/main.py", commands),
    ]
    paths = [f"./{output.path}" for output in outputs]
    author = {"name": "The agentgen authors"}
    manifest = {
        "name": PLUGIN,
        "version": __version__,
        "description": _ABOUT,
        "author": author,
        "license": "MIT",
        # Listing them keeps the host from loading agents/ and commands/, which hold sources.
        "agents": [path for path in paths if "/agents/" in path],
        "commands": [path for path in paths if "/commands/" in path],
        "hooks": [path for path in paths if path.endswith("hooks.json")],
    }
    marketplace = {
        "name": PLUGIN,
        "description": _ABOUT,
        "owner": author,
        "plugins": [{"name": PLUGIN, "source": "./", "description": _ABOUT}],
    }
    return [
        *(output.sealed() for output in outputs),
        Output(".claude-plugin/plugin.json", json_text(manifest)),
        Output(".claude-plugin/marketplace.json", json_text(marketplace)),
    ]
