"""Claude Code's /agent-pool command, and the mod that runs it without the model."""

import json
import shlex

from agentgen.markers import marker
from agentgen.model.output import Output, Target
from agentgen.runtime.hosts.claude.hooks import Hooks
from agentgen.texts import fill, json_text

COMMAND = "agent-pool"
_FIELDS = f"""
name: {COMMAND}
argument-hint: "[TASK_FILE|GOAL] [--pool-size N] [--resume] [--help]"
disable-model-invocation: true"""
# No allow rule of the host matches a command that expands a variable, so Python builds the path.
_INSTALLED_HELPER = (
    "python3 -I -S -c 'import os, runpy; "
    'data = os.getenv("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"); '
    'runpy.run_path(data + "/agentgen/main.py", run_name="__main__")\' pool'
)


def render_command(target: Target) -> Output:
    helper = _INSTALLED_HELPER
    if target.scope == "plugin":
        helper = f'python3 -I -S "${{CLAUDE_PLUGIN_ROOT}}/{target.runtime}/main.py" pool'
    text = fill(
        "commands",
        f"{COMMAND}.md",
        helper=helper,
        host=target.host,
        fields=_FIELDS,
        timeout="with a timeout of 600000 ms",
        follow="run the `watch` command that it printed",
    )
    return Output(f"{target.folder}/commands/{COMMAND}.md", text)


def render_mod(directory: str, helper: str, commands: list[str]) -> list[Output]:
    """`helper` is the path of main.py: absolute, or from the plugin's root if it starts with ./"""
    text = fill(
        "templates", "claude/pool-mod.js", helper=json.dumps(helper), commands=json.dumps(commands)
    )
    parts = {"description": marker(), "modules": ["./pool.js"], "hooks": _worktree_hooks()}
    return [
        Output(f"{directory}/pool.js", text),
        Output(f"{directory}/hooks.json", json_text(parts)),
    ]


def _worktree_hooks() -> Hooks:
    """A subagent has no environment of its own, so each command loads that of its worktree."""
    load = 'f=$(git rev-parse --git-dir)/agentgen/env.sh; if [ -f "$f" ]; then . "$f"; fi; unset f'
    script = f"case $PWD in */agentgen/worktrees/*) {load};; esac"
    # PowerShell takes all from <# to #> for a comment. The pool does not run there.
    add = f'echo {shlex.quote(script)} >>"$CLAUDE_ENV_FILE"'
    command = f"echo `# <#` >/dev/null\n{add}; exit\n#> >$null"
    return {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}
