"""What the installed Copilot CLI, and its settings on this machine, make of the project."""

from collections.abc import Iterator, Mapping

from agentgen.hosts.copilot import FOLDER, PROGRAM, TITLE, settings, tool_names
from agentgen.model.agent import Agent
from agentgen.model.health import Check, GuardState, loaded
from agentgen.runtime.errors import UserError
from agentgen.runtime.guard import repository
from agentgen.runtime.guard.guest.calls import GUARDED
from agentgen.runtime.hosts.copilot import GUARDED_FOLDER
from agentgen.runtime.hosts.copilot.agents import ask_host

GUARD_FILES: tuple[str, ...] = ("agentgen/", settings.PATH.removeprefix(f"{FOLDER}/"))

_SWITCH_OFF = (
    f"; the {GUARDED}NAME agents then have no limits but their tools, so take that out, or add "
    f'"enabledPlugins": {{"{settings.SWITCH}": false}} to {FOLDER}/copilot/settings.local.json'
)


def guard_state(root: str) -> GuardState:
    """An untrusted folder widens nothing, since the agents that need the guard do not load."""
    path = settings.hooks_off_in(root, "settings.json", "settings.local.json")
    if path:
        return GuardState(why_absent=f"{path} sets disableAllHooks")
    return GuardState(condition=f"{TITLE} runs hooks")


def examine(root: str, agents: Mapping[str, Agent]) -> Iterator[Check]:
    try:
        listed = ask_host(root)
    except UserError as error:
        yield Check("problem", str(error))
        return
    yield loaded(TITLE, agents, listed)
    guarded = [name for name, agent in agents.items() if tool_names.needs_guard(agent.grants)]
    why_absent = guard_state(root).why_absent
    narrowed = [name for name in guarded if GUARDED + name not in listed]
    if guarded and why_absent:
        advice = "" if narrowed == guarded else _SWITCH_OFF
        yield Check("problem", f"{TITLE} does not run the guard, since {why_absent}{advice}")
    elif narrowed:
        lack = f"{', '.join(narrowed)} go without the tools that need the guard"
        yield Check("note", f"in {TITLE}, {lack}, {_until(root)}")


def _until(root: str) -> str:
    if repository.work_tree(root) == root:
        return f"until this folder is trusted and {settings.PATH} takes effect"
    start = f"{PROGRAM} --plugin-dir {GUARDED_FOLDER}"
    return f"since it reads settings only at the top of the repository; start it as `{start}`"
