"""Writing agent files, and seeing what the real hosts make of them."""

import json
import re

import yaml

from harness.model import Call


def markdown(*lines, body="Do the job.\n"):
    return "".join(f"{line}\n" for line in ("---", *lines, "---")) + body


def definition(*lines, tools="Read", body="Do the job.\n"):
    return markdown("description: Use for tests.", f"tools: {tools}", *lines, body=body)


def fields_of(text):
    return yaml.safe_load(text.split("\n---\n")[0].removeprefix("---\n"))


def body_of(text):
    return text.partition("\n---\n")[2]


def start_each(machine, model, host, names, *args, **options):
    """Has the host's main agent start each one. Gives the first request of each that ran."""
    tool, run = {"claude": ("Agent", machine.claude), "opencode": ("task", machine.opencode)}[host]
    extra = {"run_in_background": False} if host == "claude" else {}
    field = "subagent_type"
    if host == "opencode" and machine.has_opencode_2():
        tool, field = "subagent", "agent"
    calls = [
        Call(tool, {"description": "d", "prompt": f"WHO={n}.", field: name, **extra})
        for n, name in enumerate(names)
    ]
    model.requests.clear()
    model.script = lambda request: "ok" if request.turn or "WHO=" in request.prompt else calls
    run("go", *args, check=True, **options)
    started = ((re.search(r"WHO=(\d+)\.", r.prompt), r) for r in reversed(model.requests))
    return {names[int(who[1])]: request for who, request in started if who}


def opencode_agents(machine, **options):
    """The agents in OpenCode's merged configuration. Through a file: a pipe cuts it short."""
    machine.run("sh", "-c", 'opencode debug config >"$HOME/config"', check=True, **options)
    return json.loads((machine.home / "config").read_text()).get("agent", {})
