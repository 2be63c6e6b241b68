"""Copilot's own terminal screen, from its first start in a project."""

import json
import re
import shlex

from guard.support import Copilot, Session, definition
from harness.screen import Screen


def test_a_new_user_trusts_the_folder_and_uses_qa_and_both_commands(machine, model):
    machine.write({"agents/base-asks.md": definition(tools="Read", ask="Bash")})
    machine.agentgen("init", "--host", "claude", "--host", "copilot", check=True)
    tasks = {"tasks": [{"id": "a", "prompt": "Say hello.", "agent": "planner"}]}
    machine.write({"a.txt": "alpha\n", "tasks.json": json.dumps(tasks)})
    # The host keeps its provider's variables from the shell, so the pool's workers need their own.
    own = [f"{name}={value}" for name, value in machine.env.items() if name.startswith("COPILOT_")]
    program = machine.bin / "copilot"
    script = f'#!/bin/sh\nexec {shlex.join(["env", *own, str(program.resolve())])} "$@"\n'
    program.unlink()
    program.write_text(script)
    program.chmod(0o755)
    jobs = {name: [Copilot.bash("rm a.txt")] for name in ("qa", "asks")}
    session = Session(model, main=[Copilot.agent(name, name) for name in jobs], **jobs)
    dialogs = []

    def messenger(request):
        """Does what the skill says, with the arguments that the host has put below it."""
        if "Say hello." in request.prompt:
            return "Hello.\nPOOL_RESULT: done"
        skill, last = request.prompts[-1], request.body["messages"][-1]
        if last["role"] == "user":
            start = re.search(r"```\n(.*?)```", skill, re.DOTALL)[1]
            arguments = re.search("ARGUMENTS: (\\w.*)", skill)[1]
            return Copilot.bash(re.sub("<the .*>", arguments, start), initial_wait=600)
        return f"Report: {last['content']}"

    def approve_until(condition):
        if "Do you want to" in screen.text():
            dialogs.append(screen.text())
            screen.press("Enter")
        return condition()

    with Screen(machine, "copilot") as screen:
        screen.wait("Do you trust the files in this folder?")
        screen.wait(lambda: screen.press("Enter") or "Do you trust" not in screen.text())
        screen.wait("MCP Servers reloaded")
        screen.enter("job:main.", lambda: model.requests)
        screen.wait(lambda: approve_until(lambda: session.has_results("main", 2)))
        assert all("discarded: a.txt" in session.results(name)[0] for name in jobs)
        assert any("asks needs your approval" in dialog for dialog in dialogs)

        screen.enter("/handoff finish it", lambda: "Write `HANDOFF.md`" in model.requests[-1].text)
        assert "ARGUMENTS: finish it" in model.requests[-1].text

        model.script = messenger
        screen.enter("/agent-pool tasks.json", lambda: "POOL_ARGUMENTS" in model.requests[-1].text)
        screen.wait(lambda: approve_until(lambda: "Report:" in screen.text()))
    assert "1 done" in model.requests[-1].results[-1]
    assert machine.read("a.txt") == "alpha\n"
