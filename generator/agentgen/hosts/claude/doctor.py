"""What the installed Claude Code, and its settings on this machine, make of the project."""

import os
import sys
from collections.abc import Iterator, Mapping

from agentgen import files, markers
from agentgen.findings import Rejected
from agentgen.hosts.claude import FOLDER, PROGRAM, SETTINGS, TITLE, dropped_settings
from agentgen.hosts.claude.user_plugins import render_user_plugins
from agentgen.model.agent import Agent
from agentgen.model.health import Check, GuardState, loaded
from agentgen.runtime.agents import text_of
from agentgen.runtime.errors import UserError
from agentgen.runtime.hosts.claude import GUARD_PLUGIN, hooks, settings, shell
from agentgen.runtime.hosts.claude.agents import ask_host
from agentgen.runtime.names import PLUGIN, SUPPORT
from agentgen.runtime.probe import output_of

GUARD_FILES: tuple[str, ...] = (SETTINGS, "agentgen/")

_NOT_ENFORCED = "patterns and read-only shells are not enforced"


def guard_state(root: str) -> GuardState:
    hooks_off = settings.why_hooks_are_off(root)
    if hooks_off:
        return GuardState(why_absent=hooks_off)
    sandbox = settings.own_sandbox(root)
    state = GuardState(
        why_unconfined=f"{sandbox} turns on Claude Code's sandbox" if sandbox else "",
        condition=f"{TITLE} runs hooks",
    )
    gap = _find_plugin_problem(root)
    if not gap or _get_guard_scope(root) == "global":
        return state
    is_at_root = os.path.realpath(os.getcwd()) == root
    if is_at_root and _gives_hooks(root, f"{FOLDER}/{SETTINGS}"):
        return state._replace(caveat=f"only when started in the project's root, since {gap}")
    return GuardState(why_absent=gap)


def _get_guard_scope(root: str) -> str:
    """Return "global" for a project with no guard of its own, as after `init --global`."""
    has_project_guard = any(os.path.isdir(f"{root}/{path}") for path in (SUPPORT, hooks.SCRIPTS))
    return "project" if has_project_guard else "global"


def _find_plugin_problem(root: str) -> str | None:
    """Return why no plugin runs the guard. In a subdirectory, the host reads no project hooks."""
    paths = settings.paths(root)
    personal_paths = [path for path in paths if path != os.path.join(root, FOLDER, SETTINGS)]
    if settings.turned_on(personal_paths, "enabledPlugins", f"{PLUGIN}@{PLUGIN}"):
        return None
    [(directory, outputs)] = render_user_plugins(has_pool=False).items()
    for output in outputs:
        text = text_of(os.path.join(directory, output.path))
        if markers.state(output.path, text) != "ours":
            return f"the plugin in {directory} is missing or edited; run `agentgen install`"
    plugin_id = f"{GUARD_PLUGIN}@skills-dir"
    for path in paths:
        enabled_plugins = settings.load(path).get("enabledPlugins")
        if isinstance(enabled_plugins, dict) and plugin_id in enabled_plugins:
            return None if enabled_plugins[plugin_id] else f"{path} disables {plugin_id}"
    return None


def _gives_hooks(root: str, path: str) -> bool:
    try:
        text = files.read_text(root, path)
    except Rejected:
        return False
    return hooks.has_ours(text) and not dropped_settings.problems(root, path)


def examine(root: str, agents: Mapping[str, Agent]) -> Iterator[Check]:
    try:
        yield loaded(TITLE, agents, ask_host(root))
    except UserError as error:
        yield Check("problem", str(error))
        return
    for problem in _invalid_settings(root):
        yield Check("problem", f"Claude Code drops a settings file, or a part of it: {problem}")
    if any(agent.grants.guarded for agent in agents.values()):
        yield from _check_guard(root)


def _invalid_settings(root: str) -> list[str]:
    """The items under "Invalid settings" in the report of `claude doctor`."""
    _, printed = output_of([PROGRAM, "doctor"], root)
    section = printed.partition("\nInvalid settings\n")[2].partition("\n\n")[0]
    return [line.removeprefix("- ") for line in section.split("\n") if line.startswith("- ")]


def _check_guard(root: str) -> Iterator[Check]:
    state = guard_state(root)
    if state.why_unconfined:
        effect = "inside which ours cannot start, so a read-only shell needs approval each time"
        yield Check("note", f"{state.why_unconfined}, {effect}")
    if state.caveat:
        yield Check("note", f"patterns and read-only shells hold {state.caveat}")
    if state.why_absent:
        yield Check("problem", f"{_NOT_ENFORCED}: {state.why_absent}")
    elif not state.caveat:  # Only a plugin has the SessionStart hook that the probe looks for.
        yield _probe_hook(root)


def _probe_hook(root: str) -> Check:
    """Start the host, and look for the line that the guard writes in its SessionStart hook.

    Only --init-only guarantees that no model request is sent: with --print and no prompt, a
    user's SessionStart hook can still start a turn through `initialUserMessage`.
    """
    import uuid  # `audit` also imports this module, and does not need uuid.

    if reason := _get_probe_skip_reason(root):
        return Check("note", f"the guard's hook was not tested, since {reason}")
    session_id = str(uuid.uuid4())
    exit_code, output = output_of([PROGRAM, "--init-only", "--session-id", session_id], root)
    if shell.is_in_script(shell.sign(_get_guard_scope(root)), session_id):
        return Check("ok", f"{TITLE} ran the guard's hook")
    if exit_code:
        failure = f"`{PROGRAM} --init-only` exited with {exit_code}: {output[-600:]}"
        return Check("problem", f"the guard's hook was not tested, since {failure}")
    # The project's own hook may still run, which this probe cannot see.
    return Check(
        "problem",
        f"patterns and read-only shells may not be enforced: {TITLE} started without running the "
        "guard's hook. If `agentgen check` "
        "passes, ask your administrator whether managed settings disable user plugins or hooks "
        "(allowManagedHooksOnly, disableAllHooks or strictPluginOnlyCustomization)",
    )


def _get_probe_skip_reason(root: str) -> str | None:
    if sys.platform == "win32":
        return "the guard writes no session script on Windows"
    for path in settings.paths(root):
        if settings.turned_on([path], "hooks", "Setup"):
            return f"`{PROGRAM} --init-only` would also run the Setup hook in {path}"
    return None
