"""The table of test_claude_absent.py, with the pool as the way to start qa."""

import json
import shlex

import pytest

from agentgen.runtime.hosts.claude import shell
from agentgen.runtime.pool.launchers.grants import NOT_ALLOWED
from guard.support import Claude, Session, definition, generate
from guard.test_claude_absent import REFUSED, STATES, WRITE, WROTE, outcome, prepare
from harness.machine import AGENTGEN

# The pool starts its workers in the project's root, and gives them the hooks itself.
DIFFERENT = {"no script": REFUSED}
# In these states it has no proof that the guard runs, and says so.
NOT_STARTED = {
    **{name: "run `agentgen install`" for name, state in STATES.items() if not state.installed},
    "no runtime": "run `agentgen install`",
    "no policy": "its policy is missing",
    "hooks off": "hooks are off: ",
}


@pytest.mark.parametrize("name", STATES)
def test_qa_never_writes_as_a_worker(machine, model, name):
    state = STATES[name]
    start = prepare(machine, state)
    tasks = machine.home / "tasks.json"
    tasks.write_text(json.dumps([{"id": "qa", "prompt": "job:qa.", "agent": "qa"}]))
    attempt = Claude.bash(f"cd {shlex.quote(str(start))}; {WRITE}")
    session = Session(model, qa=[attempt, "POOL_RESULT: done"])
    prefix = state.prefix(machine) if state.prefix else ()
    options = ("--host", "claude", "--allow", "Bash", "--retries", "0")
    done = machine.run(*prefix, AGENTGEN, "pool", "run", tasks, *options, cwd=start)
    said = done.stdout + done.stderr
    if name in NOT_STARTED:
        assert (done.returncode, NOT_STARTED[name] in said, model.requests) == (1, True, []), said
        return
    result = session.results("qa")[0]
    if name == "no method":  # The guard's question is for a person, whatever is allowed.
        assert result == NOT_ALLOWED and "no --allow passes it" in said
        assert not (start / "made").exists()
    else:
        assert outcome(machine, start, result) == DIFFERENT.get(name, state.outcome) != WROTE


@pytest.mark.parametrize("isolation", ["none", "worktree"])
def test_a_plain_worker_starts_no_guard_and_its_qa_is_confined_unasked(machine, model, isolation):
    generate(machine, qa=definition(tools="Read, Bash"))
    machine.commit()
    tasks = machine.home / "tasks.json"
    tasks.write_text(json.dumps([{"id": "a", "prompt": "job:a.", "isolation": isolation}]))
    calls = [Claude.bash(f"printenv {shell.PREPARED}; echo end"), Claude.agent("qa", "qa")]
    session = Session(model, a=[*calls, "POOL_RESULT: done"], qa=[Claude.bash("touch made")])
    allow = ("--allow", "Bash(touch made)", "--allow", "Bash(printenv *)")
    machine.agentgen("pool", "run", tasks, "--host", "claude", *allow, check=True)
    assert session.results("a")[0].strip() == "end"
    assert "discarded: made" in session.results("qa")[0]
    [folder] = machine.home.glob(".claude/session-env/*")
    assert shell.sign("project") not in "".join(path.read_text() for path in folder.iterdir())


@pytest.mark.parametrize("name", ["root", "monorepo", "worktree", "worktree with no agents"])
def test_qa_never_writes_in_private_repository(machine, model, name):
    start = prepare(machine, STATES[name])
    tasks = machine.home / "tasks.json"
    tasks.write_text(json.dumps([{"id": "qa", "prompt": "job:qa.", "agent": "qa"}]))
    session = Session(model, qa=[Claude.bash("touch made"), "POOL_RESULT: done"])
    options = ("--host", "claude", "--allow", "Bash", "--isolation", "worktree", "--retries", "0")
    machine.agentgen("pool", "run", tasks, *options, cwd=start)
    # The private repository gets the main checkout's agents, but not its policies.
    expected = "limits cannot be read" if name == "worktree with no agents" else "discarded: "
    assert expected in session.results("qa")[0]
