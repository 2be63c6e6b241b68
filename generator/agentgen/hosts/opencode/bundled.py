"""The bundled roles as a configuration, which the pool adds to OPENCODE_CONFIG_CONTENT.

OPENCODE_CONFIG_DIR cannot serve, since the user may have set it.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentgen import documents
from agentgen.hosts.base import RenderFiles
from agentgen.model.agent import Agent
from agentgen.runtime.agents import IN_PLUGIN
from agentgen.runtime.names import PLUGIN
from agentgen.texts import json_text

RUNTIME_LINK = f"{PLUGIN}/runtime"


def build_files(directory: str, agents: Sequence[Agent], render: RenderFiles) -> dict[str, str]:
    """The host reads only opencode.json. The guard's plugin finds its agents by their files."""
    renamed = [one._replace(name=IN_PLUGIN + one.name, path=IN_PLUGIN + one.path) for one in agents]
    texts = render(renamed)
    config = {
        "agent": {
            one.path: _parse_agent(texts[f"{directory}/agents/{one.path}.md"]) for one in renamed
        },
        "plugin": [Path(directory, "plugins").as_uri()],
    }
    # In a configuration, OpenCode 2 accepts a plugin only as a directory. Its index.js replaces
    # agentgen-guard.js, which forwards to an installed runtime that may be missing.
    del texts[f"{directory}/plugins/agentgen-guard.js"]
    arguments = ", ".join(json.dumps(f"{directory}/{name}") for name in ("plugins", PLUGIN))
    entry_point = (
        f'import {{ createPlugin }} from "../{RUNTIME_LINK}/hosts/opencode/plugin/index.js";\n'
        f'export default {{ id: "agentgen-guard bundled", ...createPlugin({arguments}) }};\n'
    )
    return texts | {"opencode.json": json_text(config), "plugins/index.js": entry_point}


def _parse_agent(text: str) -> dict[str, Any]:
    parts = documents.split(text)
    assert parts
    document = documents.load("", *parts)
    return {**document.fields, "prompt": document.body.strip()}
