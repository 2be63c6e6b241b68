"""OpenCode's /agent-pool command, and the plugin that runs it without the model."""

from collections.abc import Iterator

from agentgen.hosts import common
from agentgen.model.output import Output, Target
from agentgen.texts import fill


def files(target: Target) -> Iterator[Output]:
    text = fill(
        "commands",
        "agent-pool.md",
        helper=common.POOL_HELPER,
        host=target.host,
        fields="",
        timeout="with a timeout of 3600000 ms",
        follow="run the `watch` command that it printed",
    )
    yield Output(f"{target.folder}/commands/agent-pool.md", text)
    plugin = fill("templates", "opencode/pool.js.jinja")
    yield Output(f"{target.folder}/plugins/agentgen-pool.js", plugin)
