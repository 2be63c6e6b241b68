"""Claude Code. https://code.claude.com/docs/en/sub-agents"""

import os

NAME = "claude"
TITLE = "Claude Code"
PROGRAM = "claude"
FOLDER = ".claude"
MODELS = ("opus", "sonnet", "haiku", "fable")
# The user plugins. They are separate because the pool's plugin is slow to load.
GUARD_PLUGIN = "agentgen-guard"
POOL_PLUGIN = "agentgen-pool"


def user_folder() -> str:
    """The folder with the user's own agents and settings, which hold for all projects."""
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def get_plugin_directory(name: str) -> str:
    """Return the directory of a user plugin. The host loads it as NAME@skills-dir."""
    return os.path.join(user_folder(), "skills", name)


def list_plugin_directories() -> list[str]:
    return [get_plugin_directory(name) for name in (GUARD_PLUGIN, POOL_PLUGIN)]
