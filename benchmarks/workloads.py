"""Projects of any size for agentgen and its peers, and the peers themselves."""

import contextlib
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.machine import AGENTGEN, REPO, Machine
from measure import Command

PEERS = REPO / ".cache/peers"
RULESYNC, NODE, AGNIX = "rulesync@17.0.0", "node@22", "agnix==0.59.3"
PROMPT_BYTES = 6000

_TEXT = """review change file line report risk test caller input error module contract evidence
    cause branch schema migration cache queue retry timeout limit owner path finding"""
_WORDS = _TEXT.split()
_TOOLS = [
    ["Read", "Glob", "Grep"],
    ["Read", "Glob", "Grep", "WebSearch"],
    ["Read", "Bash"],
    ["Read", "Edit", "Write", "Bash"],
]


def rulesync():
    modules = PEERS / "node_modules"
    if not (modules / ".bin/rulesync").exists():
        install = ["npm", "install", "--prefix", PEERS, "--loglevel=error", RULESYNC, NODE]
        subprocess.run(install, check=True, stdout=sys.stderr)
    return [modules / "node/bin/node", modules / ".bin/rulesync"]


def agnix():
    if not (PEERS / "agnix/bin/agnix").exists():
        install = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--target",
            PEERS / "agnix",
            AGNIX,
        ]
        subprocess.run(install, check=True, stdout=sys.stderr)
    return [PEERS / "agnix/bin/agnix"]


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Machine(Path(folder).resolve())


def ours(machine, *args, **options):
    return Command([AGENTGEN, *args], machine.project, machine.env, **options)


def deleting(machine, *folders):
    return lambda: [shutil.rmtree(machine.project / name, ignore_errors=True) for name in folders]


def _agents(count):
    """Each has its own name, description and prompt; one in four has a read-only shell."""
    rng = random.Random(count)
    for number in range(count):
        prompt = "# Role\n\n"
        while len(prompt) < PROMPT_BYTES:
            prompt += f"{' '.join(rng.choices(_WORDS, k=12)).capitalize()}.\n"
        about = f"Use when the task is to {' '.join(rng.choices(_WORDS, k=14))}."
        yield f"agent-{number}", about, _TOOLS[number % len(_TOOLS)], prompt


def _markdown(prompt, *lines):
    return "".join(f"{line}\n" for line in ("---", *lines, "---")) + prompt


def _denied(tools):
    return {key: "deny" for key in ("edit", "bash", "webfetch") if key.title() not in tools}


def definitions(count):
    return {
        f"agents/base-{name}.md": _markdown(
            text, f"description: {about}", f"tools: {', '.join(tools)}"
        )
        for name, about, tools, text in _agents(count)
    }


def made_by_init(machine, count):
    """A project as `init` leaves it, with `count` agents in place of the six roles."""
    machine.agentgen("init", check=True)
    shutil.rmtree(machine.project / "agents")
    machine.write(definitions(count))
    machine.agentgen("generate", check=True)


def rulesync_sources(count):
    return {
        f".rulesync/subagents/{name}.md": _markdown(
            prompt,
            f"name: {name}",
            "targets: ['*']",
            f"description: {about}",
            f"claudecode: {json.dumps({'tools': tools})}",
            f"opencode: {json.dumps({'mode': 'subagent', 'permission': _denied(tools)})}",
        )
        for name, about, tools, prompt in _agents(count)
    }


def hand_written(count):
    files = {}
    for name, about, tools, prompt in _agents(count):
        claude = (f"name: {name}", f"description: {about}", f"tools: {', '.join(tools)}")
        denies = (f"  {key}: {action}" for key, action in _denied(tools).items())
        opencode = (f"description: {about}", "mode: subagent", "permission:", *denies)
        files[f".claude/agents/{name}.md"] = _markdown(prompt, *claude)
        files[f".opencode/agents/{name}.md"] = _markdown(prompt, *opencode)
    return files


def add_corpus(machine, corpus):
    """Agents from a folder that holds claude/ and opencode/. Gives their number."""
    files = {
        f".{host}/agents/{path.relative_to(Path(corpus, host))}": path.read_bytes()
        for host in ("claude", "opencode")
        for path in Path(corpus, host).rglob("*.md")
    }
    machine.write(files)
    return len(files)
