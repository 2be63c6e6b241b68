"""/agent-pool through the mod, on real Claude Code."""

import json
import re
import tempfile
import threading
import time

import pytest

from harness.machine import write_tree
from harness.model import Call, Failure
from pool.support import (
    DONE,
    Messenger,
    Workers,
    assert_at_signs_stayed_text,
    assert_only_the_builder_wrote,
    at_signs,
    bash,
    calls,
    fails,
    init,
    install_plugin,
    is_running,
    pool,
    qa_beside_a_builder,
    reasons,
    start,
    states,
    status,
    subscription,
    task,
    until,
    used_up,
    waits_for,
    worktree_of,
    write,
    write_tasks,
)

LOCAL = ".claude/settings.local.json"
DENY_TAGS = {"permissions": {"deny": ["Bash(git tag *)"]}}


@pytest.fixture
def project(machine, model):
    init(machine)
    machine.trust()
    return machine


def slash(machine, args, *options, command="/agent-pool"):
    done = machine.claude(f"{command} {args}", *options)
    return done.returncode, json.loads(done.stdout)["result"]


def eventful_tasks(machine, model, release):
    write_tasks(
        machine,
        task("api"),
        task("검토 a/b", "api", agent="reviewer"),
        task("flaky"),
        task("hangs", timeout=4, retries=0),
        task("after", "hangs"),
        task("errs", retries=0),
        name="it's $(touch pwned).json",
    )
    plays = {
        "flaky": fails(1),
        "hangs": waits_for(release),
        "errs": lambda request, launch: Failure(500, "the server fell over"),
    }
    return Workers(model, plays)


def assert_eventful_run(machine, workers, command):
    code, report = slash(machine, "it's $(touch pwned).json --pool-size 3", command=command)
    assert code == 1
    assert "6 total, 3 done, 2 failed, 1 skipped" in report
    assert "Failed hangs: timed out after 4.0s" in report
    assert "Failed errs: API Error: 500 the server fell over" in report
    assert workers.others == []
    assert workers.first["검토 a/b"].tools == {"Read", "Glob", "Grep"}
    assert "answer of api" in workers.first["검토 a/b"].prompt
    assert "can't do $(touch pwned)" in workers.first["flaky"].prompt
    assert not (machine.project / "pwned").exists()

    workers.plays.clear()
    code, report = slash(machine, "--resume --retry-failed", command=command)
    assert (code, "6 total, 6 done" in report) == (0, True)
    assert [workers.launches[name] for name in ("api", "flaky", "hangs", "after")] == [1, 2, 2, 1]
    assert ".agentgen/runs" not in machine.run("git", "status", "--porcelain", "-uall").stdout


def test_a_project_runs_a_graph_with_no_coordinator_request(project, model, release):
    assert_eventful_run(project, eventful_tasks(project, model, release), "/agent-pool")


def test_the_plugin_alone_runs_a_graph(machine, model, release):
    install_plugin(machine)
    assert_eventful_run(machine, eventful_tasks(machine, model, release), "/agentgen:agent-pool")


def test_project_and_plugin_together_run_a_task_once_with_the_projects_agent(project, model):
    install_plugin(project)
    own = "---\ndescription: Reviews.\ntools: Read\n---\nThe project's own reviewer.\n"
    project.write({"agents/base-reviewer.md": own})
    project.agentgen("generate", check=True)
    write_tasks(project, task("a", agent="reviewer"))
    for command in ("/agent-pool", "/agentgen:agent-pool"):
        workers = Workers(model)
        assert slash(project, "tasks.json", command=command)[0] == 0
        assert (workers.launches, workers.others) == ({"a": 1}, [])
        assert "The project's own reviewer." in workers.first["a"].system


def test_a_bad_file_or_option_launches_nothing(project, model):
    write_tasks(project, task("a"), task("b", agent="reviwer"))
    code, said = slash(project, "tasks.json")
    assert (code, 'no agent "reviwer"; did you mean "reviewer"?' in said) == (2, True)
    code, said = slash(project, "tasks.json --pool-size 0")
    assert (code, "must be a whole number from 1" in said) == (2, True)
    assert model.requests == []
    assert not (project.project / ".agentgen/runs").exists()


def test_a_new_conversation_resumes_after_kill_9(project, model, release):
    write_tasks(project, task("a"), task("b", "a"), task("c", "b"))
    workers = Workers(model, {"b": waits_for(release)})
    host = start(project, "claude", "-p", "/agent-pool tasks.json --retries 0")
    until(lambda: workers.launches["b"])
    host.kill()
    host.communicate()
    until(lambda: status(project)["state"] == "stopped")
    assert slash(project, "--resume")[0] == 0
    assert workers.launches == {"a": 1, "b": 2, "c": 1}
    assert states(status(project)) == dict.fromkeys("abc", ("done", 1))


def test_the_model_reads_the_report_on_the_next_prompt(project, model):
    write_tasks(project, task("a"))
    workers = Workers(model)
    slash(project, "tasks.json")
    project.claude("How did it go?", "--continue")
    assert "1 total, 1 done" in workers.others[0].text
    assert "answer of a" not in workers.others[0].text


def test_a_default_run_works_in_its_worktree_once_its_commands_are_approved(project, model):
    project.commit()
    project.write({LOCAL: json.dumps(json.loads(project.read(LOCAL)) | DENY_TAGS)})
    verify = "python3 -c 'open(\"made.txt\")' && test -f mended.txt && git tag --list"
    write_tasks(project, task("a", verify=verify, isolation="worktree", model="claude-haiku-5-5"))

    def play(request, launch):
        folder = worktree_of(request)
        steps = [write(request, folder / "made.txt", "new")]
        if launch == 2:
            steps = [
                write(request, folder / "mended.txt", "new"),
                bash(request, "python3 -c 'open(\"made.txt\")'"),
                bash(request, "git tag --list"),
                bash(request, "printenv AGENTGEN_SLOT"),
                write(request, project.project / "stray.txt", "x"),
                write(request, folder / ".claude/new.json", "{}"),
                bash(request, "perl -e 1"),
            ]
        results[launch] = request.results
        return steps[request.turn] if request.turn < len(steps) else None

    results = {}
    workers = Workers(model, {"a": play})
    code, said = slash(project, "tasks.json")
    assert (code, f"$ {verify}" in said, model.requests) == (2, True, [])
    assert slash(project, "tasks.json --approve 000000000000")[0] == 2

    approval = re.search(r"--approve \w+", said)[0]
    options = ("--permission-mode", "manual", "--allowedTools", "Bash(printenv *)")
    code, report = slash(project, f"tasks.json {approval}", *options)
    assert code == 0, report
    _, ran, denied, slot, stray, protected, _ = results[2]
    assert ("no output" in ran, "denied" in denied, slot) == (True, True, "1")
    assert "the user's checkout" in stray and "denied" in protected
    assert "new.json`; no --allow passes it" in report
    assert "refused Bash `perl -e 1`; to pass it: --allow 'Bash(perl -e 1)'" in report
    retry = model.requests[-1]
    assert (retry.text.count("<<a>>"), retry.model) == (1, "claude-haiku-5-5")
    assert str(worktree_of(workers.first["a"])) in retry.system
    result = status(project)
    assert project.run("git", "show", f"{result['branch']}:mended.txt").stdout == "new"
    assert list(project.project.glob("*.txt")) == []
    each = json.loads(project.claude("hello", "--model", "claude-haiku-5-5").stdout)
    assert result["cost"] == pytest.approx(10 * each["total_cost_usd"], abs=1e-4)
    assert "Bash perl -e 1" in pool(project, "logs", "a", check=True).stdout


def approved(machine, args, *options):
    """Runs it with the code that a first try prints."""
    said = slash(machine, args)[1]
    approval = re.search(r"--approve \w+", said)[0]
    return said, *slash(machine, f"{args} {approval}", *options)


def test_the_advised_allow_passes_the_call_and_a_review_sends_work_back(project, model):
    project.commit()
    write_tasks(project, task("a", agent="builder", retries=3))

    def author(request, launch):
        if not request.turn:
            return bash(request, "perl -e 'print 6 * 7'")
        if request.results[0] != "42":
            return "POOL_RESULT: failed: no perl"
        made = write(request, worktree_of(request) / f"{launch}.txt", "line\n" * 20_000)
        return made if request.turn == 1 else None

    def reviewer(request, launch):
        if not request.turn:
            diff = re.search(r'<diff task="a" file="(.*?)"', request.prompt)[1]
            return Call("Read", {"file_path": diff, "limit": 20})
        is_good = launch == 2 and "+line" in request.results[0]
        return f"STATUS: {'APPROVE' if is_good else 'REQUEST_CHANGES'}\n{DONE}"

    workers = Workers(model, {"a": author, "review of a": reviewer})
    manual = ("--permission-mode", "manual")
    code, report = slash(project, "tasks.json --isolation worktree --review reviewer", *manual)
    assert (code, workers.launches) == (1, {"a": 1})
    option = re.search(r"to pass it: (.*)", report)[1]
    said, code, report = approved(project, f"--retry-failed {option}", *manual)
    assert "with no prompt:\n  Bash(perl -e 'print 6 * 7')" in said
    assert (code, workers.launches) == (0, {"a": 3, "review of a": 2}), report


def test_no_path_after_an_at_sign_gets_past_a_deny_and_no_text_is_garbled(project, model):
    workers = at_signs(project, model)
    assert slash(project, "tasks.json")[0] == 0
    assert_at_signs_stayed_text(workers, model)


def test_a_limit_that_ends_tomorrow_stops_the_run_resumably(project, model):
    write_tasks(project, task("a"))
    workers = Workers(model, {"a": fails(1, used_up(int(time.time()) + 90_000))})
    project.claude("/agent-pool tasks.json --backoff 0.1", env=subscription(model))
    assert (workers.launches, states(status(project))) == ({"a": 1}, {"a": ("pending", 0)})


def test_a_verdict_outlasts_a_stop_hook_and_a_command_left_running(project, model):
    block = "grep -q '\"stop_hook_active\":true' || { echo Say more. >&2; exit 2; }"
    hooks = {"SubagentStop": [{"hooks": [{"type": "command", "command": block}]}]}
    write_tree(project.home, {".claude/settings.json": json.dumps({"hooks": hooks})})
    write_tasks(project, task("a", retries=0), task("b", "a"))
    server = {"command": "echo $$ > pid; sleep 300", "run_in_background": True}
    steps = [Call("Bash", server), Call("Bash", {"command": "sleep 1"}), f"the answer\n{DONE}"]

    def play(request, launch):
        return steps[request.turn] if request.turn < len(steps) else "More."

    workers = Workers(model, {"a": play})
    assert slash(project, "tasks.json", "--allowedTools", "Bash")[0] == 0
    assert any("Say more." in request.text for request in model.requests)
    assert "the answer" in workers.first["b"].prompt
    assert not is_running(project.read("pid").strip())


@pytest.mark.parametrize("is_mod", [True, False], ids=["mod", "tickets"])
def test_a_guarded_task_is_refused_where_the_guard_does_not_run(machine, model, is_mod):
    init(machine)
    options = ["--allowedTools", "Bash"]
    if is_mod:
        machine.trust()
        machine.write({".claude/settings.json": "{}", LOCAL: "{}"})
    else:
        options += ["--settings", '{"disableAllHooks": true}']
    write_tasks(machine, task("qa", agent="qa"), task("b", agent="reviewer"), task("c"))
    workers = Workers(model, main=Messenger())
    machine.claude("/agent-pool tasks.json", *options)
    assert workers.launches == {"b": 1, "c": 1}
    assert "Claude Code did not start the guard" in reasons(status(machine))["qa"]


def test_a_goal_is_drafted_and_a_refused_plan_is_offered_a_draft(project, model):
    drafted = {"tasks": [{"id": "a", "title": "Add it", "prompt": "Add a flag.", "verify": "true"}]}
    replies = ["No file.", f"```json\n{json.dumps(drafted)}\n```"]
    model.script = lambda request: replies[min(request.turn, 1)]
    project.commit()
    code, said = slash(project, "add a flag that's called loud")
    assert code == 0, said
    assert project.read(re.search(r"then: /agent-pool (\S+)", said)[1])
    assert [request.turn for request in model.requests] == [0, 1]
    assert "add a flag that's called loud" in model.requests[0].prompt
    assert "Edit" not in model.requests[0].tools

    project.write({"plan.md": "# Plan\n\nFirst we add a flag, and then we test it.\n"})
    code, said = slash(project, "plan.md")
    assert (code, said.endswith("add --draft"), len(model.requests)) == (2, True, 2)
    assert "\nDRAFT python3 " in pool(project, "start", "claude", stdin="plan.md").stdout
    slash(project, "plan.md --draft")
    assert "First we add a flag" in model.requests[2].prompt


@pytest.mark.parametrize("isolation", ["none", "worktree"])
def test_a_qa_worker_cannot_write_while_a_builder_can(machine, model, isolation):
    machine.commit()
    init(machine)
    machine.trust()
    qa_beside_a_builder(machine, model)
    assert slash(machine, f"tasks.json --isolation {isolation}", "--allowedTools", "Bash")[0] == 0
    assert_only_the_builder_wrote(machine)


def test_in_auto_mode_the_answer_is_the_hand_back(project, model):
    write_tasks(project, task("a"), task("b", "a"))
    hand_back = Call("SubagentHandback", {"message": f"handed back\n{DONE}"})
    workers = Workers(model, {"a": calls(lambda request: hand_back)})
    assert slash(project, "tasks.json --retries 0", "--permission-mode", "auto")[0] == 0
    assert "SubagentHandback" in workers.first["a"].tools
    assert "handed back" in workers.first["b"].prompt


def test_a_worker_that_waits_for_its_own_subagent_has_not_ended(project, model):
    write_tasks(project, task("a", retries=0))
    has_waited = threading.Event()

    def delegate(request, launch):
        if not request.turn:
            return Call(
                "Agent", {"description": "d", "prompt": "<<inner>>", "run_in_background": True}
            )
        if request.turn == 1:
            threading.Timer(1, has_waited.set).start()
            return "Waiting for it."
        return None

    Workers(model, {"a": delegate, "inner": waits_for(has_waited)})
    assert slash(project, "tasks.json")[0] == 0


def test_in_a_terminal_it_asks_shows_progress_and_obeys_the_stop_key(project, model, release):
    write_tasks(project, task("a", verify="echo checked"), task("b", "a"))
    workers = Workers(model, {"b": waits_for(release)})

    def tmux(*words):
        return project.run("tmux", "-L", "pool", *words, env={"TMUX_TMPDIR": sockets}).stdout

    def then(text, *keys):
        until(lambda: text in tmux("capture-pane", "-p"))
        for key in keys:
            tmux("send-keys", key)

    with tempfile.TemporaryDirectory() as sockets:
        tmux("new-session", "-d", "-x", "120", "-y", "50", "claude --permission-mode manual")
        try:
            then("manual mode on", "/agent-pool tasks.json")
            then("/agent-pool tasks.json", "Enter")
            then("$ echo checked", "Down")
            then("❯ 2. Start")
            # The dialog ignores Enter for a moment after it opens.
            until(lambda: tmux("send-keys", "Enter") or time.sleep(0.5) or workers.launches)
            then("[1/2] done    a")
            until(lambda: workers.launches["b"])
            then("1/2 done, 1 running", "C-x", "C-k")
            then("again", "C-x", "C-k")
            then("Failed b: stopped by the user", "Well?")
            then("Well?", "Enter")
            until(lambda: any("2 total, 1 done, 1 failed" in one.text for one in workers.others))
        finally:
            tmux("kill-server")
    assert workers.launches == {"a": 1, "b": 1}


def test_limits_budget_and_sign_in(project, model):
    write_tasks(project, task("a"), task("b", "a"), task("c", "b"), task("d", "c"))
    plays = {
        "a": fails(2, Failure(429, kind="rate_limit_error")),
        "c": lambda request, launch: Failure(401, kind="authentication_error"),
    }
    workers = Workers(model, plays)
    code, report = slash(project, "tasks.json --retries 0 --backoff 0.1 --max-cost 0.01")
    assert (code, "the budget of $0.01 is spent" in report) == (1, True)
    assert workers.launches == {"a": 3, "b": 1}

    code, report = slash(project, "--resume --max-cost 5")
    assert (code, "could not sign in" in report) == (1, True)
    done, pending = ("done", 1), ("pending", 0)
    assert states(status(project)) == {"a": done, "b": done, "c": pending, "d": pending}


def test_a_turn_limit_fails_and_most_failing_stops_the_run(project, model):
    short = "---\nname: short\ndescription: d\ntools: Read\nmaxTurns: 2\n---\nBe brief.\n"
    project.write({".claude/agents/short.md": short})
    write_tasks(project, task("loops", agent="short"), task("silent"), task("last"))
    plays = {
        "loops": lambda request, launch: Call("Read", {"file_path": "agentgen.toml"}),
        "silent": lambda request, launch: f"I would say {DONE} if it were.",
    }
    workers = Workers(model, plays)
    code, report = slash(project, "tasks.json --pool-size 1 --retries 0")
    assert (code, "Stopped: more than half of the tasks have failed" in report) == (1, True)
    assert "turn limit" in reasons(status(project))["loops"]
    assert "last" not in workers.launches
    assert "1 done, 2 failed" in slash(project, "--resume")[1]


def test_the_mod_takes_over_a_run_that_the_model_collected(project, model):
    write_tasks(project, task("task-1"), name="pool-tasks.json")

    def main(request):
        command = re.search(r"python3 .* start claude <<'POOL_ARGUMENTS'\n", request.text)[0]
        started = Call("Bash", {"command": f"{command}pool-tasks.json\nPOOL_ARGUMENTS"})
        return request.results[-1] if request.turn else started

    workers = Workers(model, main=main)
    assert "1 total, 1 done" in slash(project, "")[1]
    assert (workers.launches, len(workers.others)) == ({"task-1": 1}, 2)


@pytest.mark.parametrize("is_mod", [True, False], ids=["mod", "tickets"])
def test_done_after_a_refused_edit_or_only_command_is_a_failure(machine, model, is_mod):
    init(machine)
    if is_mod:
        machine.trust()
    write_tasks(machine, task("edits", retries=0), task("runs"))
    plays = {
        "edits": calls(lambda request: write(request, machine.project / "a.txt", "a")),
        "runs": calls(lambda request: bash(request, "curl --version")),
    }
    Workers(model, plays, Messenger())
    allowed = ("--allowedTools", "Bash(python3 *)")
    machine.claude("/agent-pool tasks.json", "--permission-mode", "manual", *allowed)
    result = status(machine)
    assert states(result) == {"edits": ("failed", 1), "runs": ("failed", 1)}
    assert "refused Write" in result["tasks"][0]["note"]
    assert "refused Bash `curl --version`" in json.dumps(result["tasks"][1])


@pytest.mark.parametrize("scope", [(), ("--global",)], ids=["clone", "global"])
def test_a_run_needs_no_agentgen_and_leaves_git_clean(machine, model, scope):
    machine.agentgen("init", *scope, check=True)
    write_tasks(machine, task("a", agent="reviewer"))
    machine.commit()
    machine.run("git", "clean", "-xdfq", check=True)
    machine.trust()
    workers = Workers(model)
    assert slash(machine, "tasks.json")[0] == 0
    assert (states(status(machine)), workers.others) == ({"a": ("done", 1)}, [])
    assert machine.run("git", "status", "--porcelain").stdout == ""
