"""OpenCode. https://opencode.ai/docs/agents/"""

import os

NAME = "opencode"
TITLE = "OpenCode"
PROGRAM = "opencode"
FOLDER = ".opencode"
# The permission key that denies a limited agent every tool, until the guard's plugin removes it.
# It means "*", but a rule of the user's could share that key, and then its place in the order.
LOCK = "?*"


def user_folders() -> list[str]:
    """The folders with the user's own agents and settings. A later one wins."""
    config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    folders = [os.path.join(config, "opencode")]
    if os.environ.get("OPENCODE_CONFIG_DIR"):
        folders.append(os.environ["OPENCODE_CONFIG_DIR"])
    return folders


def user_folder() -> str:
    """Return the directory that `generate --global` writes to."""
    return user_folders()[-1]
