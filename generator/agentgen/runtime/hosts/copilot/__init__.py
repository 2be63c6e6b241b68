"""GitHub Copilot CLI. https://docs.github.com/en/copilot/reference/custom-agents-configuration"""

import os

NAME = "copilot"
TITLE = "Copilot CLI"
PROGRAM = "copilot"
FOLDER = ".github"
# The plugin with the agents that need the guard. It loads only where their hooks may run.
GUARDED_FOLDER = f"{FOLDER}/agentgen"


def user_folder() -> str:
    """The folder with the user's own agents and settings, which hold for all projects."""
    return os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")
