"""The bundled roles as a copy of the marketplace plugin, which a worker gets with --plugin-dir."""

import json
from collections.abc import Sequence

from agentgen.hosts.base import RenderFiles
from agentgen.hosts.claude.plugin import plugin_files
from agentgen.model.agent import Agent
from agentgen.texts import json_text

RUNTIME_LINK = "generator/agentgen/runtime"
_MANIFEST = ".claude-plugin/plugin.json"


def build_files(directory: str, agents: Sequence[Agent], render: RenderFiles) -> dict[str, str]:
    """The manifest omits the commands and the mod, which a worker does not use."""
    texts = {output.path: output.text for output in plugin_files(agents)}
    manifest = json.loads(texts[_MANIFEST])
    del manifest["commands"]
    manifest["hooks"] = [path for path in manifest["hooks"] if path.endswith("/guard-hooks.json")]
    return texts | {_MANIFEST: json_text(manifest)}
