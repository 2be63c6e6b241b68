"""The hooks that hold a worker to its job's grants.

The host's own rules cannot name an exact command, and a hook's "allow" would beat the user's
denials. So the host is told to ask nothing, and this hook refuses what is not granted. The task
itself arrives only through a hook, so a worker whose hooks do not run never learns it.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import tempfile

from ....guard.guest import calls
from ....guard.request import Json, serve
from ....pool import relay, store
from ....pool.launchers import Job, conversations, grants
from ....rules import READING, WRITING
from .. import NAME

# The host is started with this prompt, and the hook puts the task in its place.
STAND_IN = "The task did not arrive, because hooks are off. Use no tool; say so and stop."
FLAGS = ("--allow-tool=shell", "--allow-tool=write", "--allow-all-paths", "--allow-all-urls")

_JOB = "AGENTGEN_POOL_JOB"  # Not a file, which the worker might be allowed to edit.
_GATED = "^(Bash|Read|Grep|Glob|Edit|Write|WebFetch)$"
_WEEK = 7 * 86400  # A call would pass if its hook timed out while the user is being asked.
# Commands that only look, and only below the current folder, need no grant on any host.
_LOOKS = re.compile(r"(git (diff|log|show|status|blame)|ls|cat|head|tail|wc|grep|pwd)( .*)?")
_REACHES_OUT = re.compile(r"""(^|[\s=])(-\w+)?[/~]|\.\.(/|\s|$)|[$`\\{]|--out""")


def install(job: Job, agreed: list[str]) -> tuple[str, dict[str, str]]:
    """Write a plugin with the hooks. Return its folder, and the variable that they need."""
    command = shlex.join(["python3", "-I", "-S", relay.MAIN, "pool", "hook", NAME])
    hook = {"type": "command", "bash": f"{command} || exit 2", "timeoutSec": _WEEK}
    hooks = {"UserPromptSubmit": [hook], "PreToolUse": [{**hook, "matcher": _GATED}]}
    folder = f"{job.log}.plugin"
    os.makedirs(folder, exist_ok=True)
    store.write_text(f"{folder}/plugin.json", json.dumps({"name": "agentgen-pool"}))
    store.write_text(f"{folder}/hooks.json", json.dumps({"hooks": hooks}))
    kept = ("task", "folder", "log", "may_edit", "commands", "permission_mode", "can_ask")
    fields = {key: getattr(job, key) for key in kept}
    # The host saves long output among the temporary files, for the worker to read.
    fields["readable"] = [job.folder, tempfile.gettempdir(), *job.readable]
    fields["allow"] = [*job.allow, *agreed]
    return folder, {_JOB: json.dumps(fields)}


def main() -> int:
    job = Job(prompt="", **json.loads(os.environ[_JOB]))
    return serve(lambda event: _answer(job, event))


def _answer(job: Job, event: Json) -> Json:
    if "tool_name" not in event:
        if event["prompt"].strip() != STAND_IN:
            return {}  # A subagent's prompt.
        with open(conversations.prompt_path(job), encoding="utf-8", newline="") as file:
            return {"modifiedPrompt": file.read()}
    tool, given = event["tool_name"], event["tool_input"]
    subjects = [given["url"]] if tool == "WebFetch" else calls.subjects(tool, given)
    for subject in subjects or [""]:
        if not is_granted(job, tool, subject) and not _user_agrees(job, tool, subject):
            return {"permissionDecision": "deny", "permissionDecisionReason": grants.NOT_ALLOWED}
    return {}


def is_granted(job: Job, tool: str, subject: str) -> bool:
    if job.permission_mode == "bypassPermissions":
        return True
    if tool in WRITING and _is_gits(job, subject):  # Git runs its hooks, and no diff shows them.
        job = job._replace(may_edit=False, permission_mode=None)
    free = []
    if tool == "Bash" and "<" not in subject:
        free = grants.exact_rules(filter(_only_looks, grants.simple_commands(subject)))
    return grants.permits(job, free, "Read" if tool in READING else tool, subject)


def _is_gits(job: Job, path: str) -> bool:
    return ".git" in os.path.realpath(os.path.join(job.folder, path)).lower().split(os.sep)


def _only_looks(command: str) -> bool:
    return bool(_LOOKS.fullmatch(command)) and not _REACHES_OUT.search(re.sub("[\"']", "", command))


def _user_agrees(job: Job, tool: str, subject: str) -> bool:
    """Put the question in the worker's log, and wait for the pool to answer through a pipe."""
    if not job.can_ask:
        return False
    with tempfile.TemporaryDirectory(prefix="agentgen-") as folder:
        pipe = os.path.join(folder, "answer")
        os.mkfifo(pipe)
        with open(pipe, "rb+", 0) as answer:
            with open(job.log, "a", encoding="utf-8") as log:
                log.write(json.dumps({"question": [pipe, tool, subject]}) + "\n")
            return answer.read(1) == b"y"
