"""Task files, scripted workers and waiting, for the pool's tests."""

import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from harness.checkout import copy_checkout
from harness.machine import AGENTGEN, REPO
from harness.model import Call, Failure, Request

MAIN = REPO / "generator/agentgen/runtime/main.py"
DONE = "POOL_RESULT: done"
KILLS = int(os.environ.get("POOL_KILLS", "15"))  # For each test that kills at random moments.
ISOLATED = ("tasks.json", "--isolation", "worktree")
# A shell command that blocks on its first run only, after creating ~/held.
HOLD_ONCE = '[ -e "$HOME/held" ] || { touch "$HOME/held"; sleep 300; }'
REVIEWING = "Review a change before it is merged."


def task(name, *depends, prompt="", **fields):
    """Its prompt starts with its id in angle brackets, so that a script can tell who is asking."""
    return {"id": name, "prompt": f"<<{name}>> {prompt}", "depends": list(depends), **fields}


def write_tasks(machine, *tasks, name="tasks.json"):
    machine.write({name: json.dumps({"tasks": list(tasks)}, ensure_ascii=False)})


def pool(machine, *args, **options):
    """The runtime alone, on the oldest Python, as a teammate without agentgen has it."""
    return machine.run("python3", "-I", "-S", MAIN, "pool", *args, **options)


def start(machine, *argv, env=None):
    """A program in the background, in a process group of its own as under a shell."""
    return subprocess.Popen(
        [str(word) for word in argv],
        cwd=machine.project,
        env=machine.env | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def start_pool(machine, *args, **options):
    return start(machine, "python3", "-I", "-S", MAIN, "pool", *args, **options)


def init(machine):
    machine.run(AGENTGEN, "init", check=True)


def status(machine, *args):
    return json.loads(pool(machine, "status", "--json", *args, check=True).stdout)


def states(result):
    return {one["id"]: (one["state"], one["attempts"]) for one in result["tasks"]}


def reasons(result):
    return {one["id"]: one["reason"] for one in result["tasks"]}


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def bash(request, command):
    name = next((name for name in ("Bash", "shell") if name in request.tools), "bash")
    return Call(name, {"command": command, "description": "A step of the task"})


def write(request, path, text):
    if "read" in request.tools:
        return Call("write", {"filePath": str(path), "path": str(path), "content": text})
    return Call("Write", {"file_path": str(path), "content": text})


def read(request, path):
    if "read" in request.tools:
        return Call("read", {"filePath": path, "path": path, "limit": 20})
    return Call("Read", {"file_path": path, "limit": 20})


def worktree_of(request):
    return Path(re.search(r"worktree of your own, (.*?)\. Change", request.text)[1])


class Workers:
    """A model's script. A task answers "answer of ID" unless `plays` has a function for it.

    That function gets the request and the number of the launch, from 1. A task's reviewer plays
    under the name "review of ID".
    """

    def __init__(self, model, plays=None, main=lambda request: "ok"):
        self.plays, self.main = plays or {}, main
        self.launches = Counter()
        self.first = {}
        self.others = []
        model.script = self

    def __call__(self, request):
        # OpenCode 2 opens a session that was moved to a worktree with a notice of that.
        opening = next((text for text in request.prompts if "<<" in text), request.prompts[0])
        # Claude Code lists the latest commits, whose titles name other tasks.
        opening = re.sub(r"(?s)<system-reminder>.*?</system-reminder>", "", opening)
        named = re.search(r"<<([^<>\n]+)>>", opening)
        if not named or not request.tools:
            self.others.append(request)
            return self.main(request)
        name = f"review of {named[1]}" if REVIEWING in opening else named[1]
        _from_the_follow_up(request)
        if not request.turn:
            self.launches[name] += 1
            self.first[name] = request
        reply = self.plays[name](request, self.launches[name]) if name in self.plays else None
        needs_status = "your role's STATUS line" in request.text and REVIEWING not in opening
        return reply or "STATUS: PASS\n" * needs_status + f"answer of {name}\n\n{DONE}"


def _from_the_follow_up(request):
    """In a conversation that was continued, let turn, prompt and results be the latest launch's."""
    messages = request.body["messages"]
    for index in reversed(range(len(messages))):
        part = Request({"model": "", "messages": messages[index:]})
        if messages[index]["role"] == "user" and f"`{DONE}`" in part.prompt:
            request.turn, request.prompt, request.results = part.turn, part.prompt, part.results
            return


def fails(times, reply="POOL_RESULT: failed: can't do $(touch pwned)"):
    return lambda request, launch: reply if launch <= times else None


def calls(make):
    """One tool call, then done."""
    return lambda request, launch: None if request.turn else make(request)


def subscription(model):
    """The variables of a subscriber's host. All its requests end at the scripted server."""
    login = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}
    return login | {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}


def used_up(until):
    """What a subscription answers once its limit is reached."""
    limit = {"status": "rejected", "reset": until, "representative-claim": "seven_day"}
    limit |= {"7d-utilization": 1.0, "7d-reset": until}
    headers = {f"anthropic-ratelimit-unified-{key}": str(value) for key, value in limit.items()}
    return Failure(429, "Rate limit reached", "rate_limit_error", headers)


def waits_for(event, times=1):
    def play(request, launch):
        if launch <= times:
            event.wait(70)

    return play


def follow_command_text(request):
    """Make the one call of commands/agent-pool.md, and then reply with its output."""
    if request.turn:
        return request.results[-1]
    command = re.search(r"python3 .*<<'POOL_ARGUMENTS'\n.*\nPOOL_ARGUMENTS", request.text)[0]
    return bash(request, command)


_STAND_IN = r"""#!/bin/sh
exec < "${AGENTGEN_POOL_LOG%.jsonl}.prompt.md"
IFS= read -r line
id=${line%%>>*}
id=${id#<<}
reply="answer\\nPOOL_RESULT: done"
eval "${line#*>>}"
printf '{"type": "result", "result": "%s", "total_cost_usd": 0.25}\n' "$reply"
"""


def add_stand_in(machine):
    """It runs the first line of its prompt as shell code, which may set $reply."""
    (machine.bin / "claude").write_text(_STAND_IN)
    (machine.bin / "claude").chmod(0o755)


def lines(machine, name):
    path = machine.project / name
    return path.read_text().splitlines() if path.exists() else []


def run_json(machine, *args, command="run"):
    done = pool(machine, command, *args, "--json")
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def qa_beside_a_builder(machine, model):
    """Each tries to write a file of its name, and answers with what the shell said."""
    write_tasks(machine, task("qa", agent="qa"), task("builder", agent="builder"))

    def play(name):
        def reply(request, launch):
            command = f"echo it-$((1 + 1))-ran; echo x > by-{name}.txt"
            if not request.turn:
                return bash(request, command)
            return f"STATUS: PASS\n{request.results[0]}\n{DONE}"

        return reply

    Workers(model, {name: play(name) for name in ("qa", "builder")})


def assert_only_the_builder_wrote(machine):
    result = status(machine)
    assert "it-2-ran" in Path(result["tasks"][0]["answer"]).read_text()
    written = [path.name for path in machine.project.glob("by-*")]
    if result["branch"]:
        written += machine.run(
            "git", "diff", "--name-only", "main", result["branch"]
        ).stdout.split()
    assert written == ["by-builder.txt"]


def at_signs(machine, model):
    """A forbidden file is named in a prompt, in `files`, in an answer and in a retry's reason."""
    role = "---\ndescription: d\ntools: Read\ndeny: Read(secret.txt)\n---\nLook.\n"
    machine.write({"agents/base-blind.md": role, "secret.txt": "the secret"})
    machine.agentgen("generate", check=True)
    text = "Add @types/node and see @secret.txt now"
    first = task("a", prompt=text, agent="blind", files=["@secret.txt"])
    write_tasks(machine, first, task("b", "a", agent="blind"))
    replies = [f"POOL_RESULT: failed: {text}", f"{text}\n{DONE}"]
    return Workers(model, {"a": lambda request, launch: replies[launch - 1]})


def assert_at_signs_stayed_text(workers, model):
    assert workers.launches == {"a": 2, "b": 1}
    for request in model.requests:
        assert "Add @types/node and see @secret.txt now" in request.prompt
        assert "the secret" not in json.dumps(request.body)
    assert "these files: @secret.txt" in model.requests[0].prompt


def install_plugin(machine):
    copy = copy_checkout(machine)
    machine.run("claude", "plugin", "marketplace", "add", copy, check=True)
    machine.run("claude", "plugin", "install", "agentgen@agentgen", check=True)


def git(machine, *args):
    return machine.run("git", *args, check=True).stdout


def list_branch_files(machine, result):
    return git(machine, "ls-tree", "-r", "--name-only", result["branch"]).split()


def list_prompts(machine):
    """Return the name of each prompt that the player has received, one for each turn."""
    return sorted(path.name for path in machine.home.glob("told-*"))


_PLAYER = r"""#!/bin/sh
case "$*" in *stream-json*) ;; *) echo "Available agents: builder, qa, reviewer" >&2; exit 1;; esac
prompt="${AGENTGEN_POOL_LOG%.jsonl}.prompt.md"
id=$(basename "$AGENTGEN_POOL_LOG" | cut -d. -f1)
case "$*" in *"--agent reviewer"*) id=review-$id;; esac
turn=$(($(ls "$HOME" | grep -c "^told-$id-") + 1))
told="$HOME/told-$id-$turn"
cp "$prompt" "$told"
printf '{"type": "system", "subtype": "init", "session_id": "%s"}\n' "$id"
status=
{ . "$HOME/play.sh"; } >&2
reply="${status:+STATUS: $status\\n}answer of $id\\nPOOL_RESULT: done"
case "$*" in *--resume*) cost=$((turn * 25))e-2;; *) cost=0.25;; esac
printf '{"type": "result", "result": "%s", "total_cost_usd": %s}\n' "$reply" "$cost"
"""


def add_player(machine, script):
    """A stand-in host that continues conversations, and runs `script` at each turn.

    The script has $id (for a reviewer, review-ID), $turn from 1 and $told, the file with what the
    worker was told, which stays as ~/told-ID-TURN. It may set $status.
    """
    (machine.home / "play.sh").write_text(script)
    (machine.bin / "claude").write_text(_PLAYER)
    (machine.bin / "claude").chmod(0o755)


def kill_in_mid_run(machine, running, rng):
    """Kill it some events on, which holds on a slow machine too. False if it ended first."""
    run = running.stdout.readline().split()[1].rstrip(":")
    journal = machine.project / ".git/agentgen/runs" / run / "journal.jsonl"
    wanted = journal.read_text().count("\n") + rng.randint(1, 24)
    while running.poll() is None and journal.read_text().count("\n") < wanted:
        time.sleep(0.002)
    time.sleep(rng.uniform(0, 0.01))
    running.kill()
    running.wait()
    is_cut_short = '"close"' not in journal.read_text().splitlines()[-1]
    if running.returncode == -signal.SIGKILL and is_cut_short:
        running.stdout.close()
        return True
    return False
