"""The names and places that the generator, the guard and the pool must agree on."""

import os

CONFIG = "agentgen.toml"
SLOT = "AGENTGEN_SLOT"  # The variable with the number of a worker's slot in the pool.
SUPPORT = ".agentgen"
PLUGIN = "agentgen"
ROLES = ("planner", "builder", "investigator", "reviewer", "qa", "security")


def project_root() -> str:
    """The nearest folder, from this one up, with agentgen.toml or .git; else this one.

    It never climbs to the home folder, where the hosts keep their global agents.
    """
    start = folder = os.getcwd()
    while folder not in (os.path.realpath(os.path.expanduser("~")), os.path.dirname(folder)):
        if os.path.lexists(os.path.join(folder, CONFIG)) or is_repository(folder):
            return folder
        folder = os.path.dirname(folder)
    return start


def is_repository(folder: str) -> bool:
    """In a linked worktree or a submodule, .git is a file."""
    git = os.path.join(folder, ".git")
    return os.path.isfile(git) or os.path.lexists(os.path.join(git, "HEAD"))
