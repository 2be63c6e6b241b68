"""The plugins that `agentgen install` adds. The host loads them in every project."""

from agentgen import files
from agentgen.hosts.claude import NAME, hooks, pool
from agentgen.markers import marker
from agentgen.model.output import Output
from agentgen.runtime import installation
from agentgen.runtime.hosts.claude import GUARD_PLUGIN, POOL_PLUGIN, get_plugin_directory
from agentgen.texts import json_text

MANIFEST = ".claude-plugin/plugin.json"


def render_user_plugins(has_pool: bool) -> dict[str, list[Output]]:
    """Each manifest comes last, so that the host never loads an incomplete plugin."""
    plugins = {GUARD_PLUGIN: _render_guard_plugin()}
    if has_pool:
        launcher = files.absolute(f"{installation.get_data_directory()}/{installation.LAUNCHER}")
        plugins[POOL_PLUGIN] = pool.render_mod("hooks", launcher, [pool.COMMAND])
    return {
        get_plugin_directory(name): [
            *outputs,
            Output(MANIFEST, json_text({"name": name, "description": marker()})),
        ]
        for name, outputs in plugins.items()
    }


def _render_guard_plugin() -> list[Output]:
    """The scripts are copies, so that without a runtime they still deny only guarded agents."""
    outputs = []
    for name in ("hook.sh", "hook.ps1"):
        script = files.read_bundled("runtime", f"hosts/{NAME}/{name}")
        outputs.append(Output(name, f"# {marker()}\n{script}"))
    return [*outputs, Output("hooks/hooks.json", hooks.render_plugin_hooks("hook"))]
