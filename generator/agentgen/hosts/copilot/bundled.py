"""The bundled roles as a plugin, which the pool passes to a worker with --plugin-dir."""

from collections.abc import Sequence

from agentgen.hosts.base import RenderFiles
from agentgen.model.agent import Agent
from agentgen.runtime.names import PLUGIN
from agentgen.texts import json_text

RUNTIME_LINK = f"{PLUGIN}/runtime"


def build_files(directory: str, agents: Sequence[Agent], render: RenderFiles) -> dict[str, str]:
    """In the global scope, each guarded agent's own file has its hooks, with absolute paths."""
    texts = render(agents)
    prefixes = (f"{directory}/agents/", f"{directory}/{PLUGIN}/")  # Not the skills.
    texts = {path: text for path, text in texts.items() if path.startswith(prefixes)}
    return texts | {"plugin.json": json_text({"name": PLUGIN})}
