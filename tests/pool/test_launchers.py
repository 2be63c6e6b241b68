"""What every headless launcher promises the driver, on each real host."""

import json
import re
import shlex
import socket
import time
from pathlib import Path

import pytest

from harness.machine import write_tree
from harness.model import Call, Failure
from pool.support import DONE, init, is_running, lines, subscription, used_up

RUN_JOBS = Path(__file__).with_name("run_jobs.py")


class Host:
    """A project on one host, with a model that plays each task's list of steps."""

    def __init__(self, name, machine, model):
        self.name, self.machine, self.model = name, machine, model
        self.steps, self.requests = {}, {}
        model.script = self.play

    def play(self, request):
        named = re.search(r"<<([^<>\n]+)>>", "\n".join(request.prompts))
        if not named or not request.tools:
            return "ok"
        self.requests.setdefault(named[1], []).append(request)
        steps = self.steps.get(named[1], [])
        step = steps[request.turn] if request.turn < len(steps) else DONE
        return step() if callable(step) else step

    def bash(self, command, **more):
        tool = {"claude": "Bash", "opencode": "bash", "opencode-2": "shell"}[self.name]
        return Call(tool, {"command": command, "description": "A step", **more})

    def file(self, tool, path, **more):
        key = {"claude": "file_path", "opencode": "filePath", "opencode-2": "path"}[self.name]
        name = tool if self.name == "claude" else tool.lower()
        return Call(name, {key: str(self.machine.project / path), **more})

    def write(self, path):
        return self.file("Write", path, content="new")

    def ask_first(self, deny="no-such-program"):
        """The user's rules: ask before commands and edits, as Claude Code does by default."""
        claude = {"permissions": {"deny": [f"Bash({deny} *)"], "defaultMode": "acceptEdits"}}
        opencode = {"permission": {"edit": "ask", "bash": {"*": "ask", f"{deny} *": "deny"}}}
        files = {".claude/settings.local.json": claude, "opencode.json": opencode}
        for name, settings in files.items():
            path = self.machine.project / name
            before = json.loads(path.read_text()) if path.exists() else {}
            path.write_text(json.dumps(before | settings))

    def run(self, *rounds, answers=None, env=None):
        given = {"host": self.name.partition("-")[0], "rounds": rounds, "answers": answers or {}}
        argv = ("python3", "-I", "-S", RUN_JOBS)
        done = self.machine.run(*argv, stdin=json.dumps(given), env=env, check=True)
        self.remarks = done.stderr
        return json.loads(done.stdout)

    def exists(self, *names):
        return [name for name in names if (self.machine.project / name).exists()]


@pytest.fixture(params=["claude", "opencode", "opencode-2"])
def host(request, machine, model):
    if request.param == "opencode-2":
        machine.use_opencode_2()
    role = "---\ndescription: Asks first.\ntools: all\nask: Bash(perl *)\n---\nBe careful.\n"
    machine.write({"agents/base-careful.md": role})
    init(machine)
    return Host(request.param, machine, model)


def job(name, **fields):
    return {"task": name, **fields}


def makes(name):
    return f"""python3 -c 'open("{name}", "w")'"""


def test_a_job_gets_its_grants_and_the_exact_allow_for_anything_else(host):
    host.ask_first(deny="git tag")
    verify = f"{makes('verified')} && {makes('too')}"
    commands = [verify, "git tag v1", "perl -e 1"]
    other = f"{makes('other')} && sleep 0"
    granted = [host.write("own.txt"), host.bash(verify), host.bash(makes("too"))]
    host.steps = {
        "default": granted,
        "more": [host.bash(other), host.bash("git tag v1"), host.bash("perl -e 1")],
        "bare": [host.write("bare.txt")],
    }
    grants = {"agent": "careful", "may_edit": True, "commands": commands}
    ended = host.run([job("default", **grants), job("more", **grants), job("bare")])
    assert (ended["default"][0]["refusals"], ended["default"][0]["kind"]) == ([], "answer")
    assert ended["default"][0]["edited"] == [str(host.machine.project / "own.txt")]
    assert ended["default"][0]["commands"] == [verify, makes("too")]
    assert ended["more"][0]["refusals"] == [
        ["Bash", other, [f"Bash({other})"]],
        ["Bash", "git tag v1", []],
        ["Bash", "perl -e 1", []],
    ]
    assert ended["more"][0]["commands"] == []
    bare = str(host.machine.project / "bare.txt")
    assert ended["bare"][0]["refusals"] == [["Write", bare, ["Edit(bare.txt)"]]]
    names = ("own.txt", "verified", "too", "other", "bare.txt")
    assert host.exists(*names) == ["own.txt", "verified", "too"]

    host.run([job("more", allow=[f"Bash({other})"]), job("bare", allow=["Edit(bare.txt)"])])
    assert host.exists(*names) == list(names)


def test_no_fed_part_of_verify_is_granted_and_no_echoed_text_is_a_refusal(host):
    host.ask_first()
    host.machine.write({"order.py": "pass\n"})
    verify = """echo 'open("verified", "w")' | python3"""
    other = verify.replace("verified", "other")
    old = "Permission to use it was rejected; it needs approval"
    edit = {"old_string": old, "new_string": ""}
    if host.name != "claude":
        edit = {"oldString": old, "newString": ""}
    steps = [host.file("Read", "order.py"), host.file("Edit", "order.py", **edit)]
    host.steps = {"a": [*steps, host.bash(verify), host.bash(other)]}
    [ended] = host.run([job("a", may_edit=True, commands=[verify])])["a"]
    assert [subject for _, subject, _ in ended["refusals"]] == [other]
    assert host.exists("verified", "other") == ["verified"]


def test_other_requests_are_put_to_the_user(host):
    host.ask_first()
    once, always, never = makes("once"), "npm run one", makes("never")
    commands = [once, always, "npm run one two", never, "perl -e 1"]
    host.steps = {"a": list(map(host.bash, commands)), "later": [host.bash(always)]}
    answers = {once: "once", always: "run", "perl -e 1": "once"}
    ended = host.run([job("a", agent="careful", can_ask=True)], [job("later")], answers=answers)
    questions = ended["a"][0]["questions"]
    assert [subject for _, subject, _ in questions] == [once, always, never, "perl -e 1"]
    assert questions[1][2] in (["Bash(npm run *)"], ["Bash(npm run one *)"])
    assert questions[3][2] == []
    assert ended["a"][0]["refusals"] == [["Bash", never, [f"Bash({never})"]]]
    assert ended["a"][0]["commands"] == [one for one in commands if one != never]
    assert host.exists("once", "never") == ["once"]
    assert ended["later"][0]["commands"] == [always]


@pytest.mark.parametrize("host", ["claude"], indirect=True)
def test_a_yes_for_the_run_spans_variants_of_verify_and_no_line_that_does_more(host):
    host.machine.write({"check.py": ""})
    outside = host.machine.home / "out"
    first, second = "python3 check.py one", "python3 check.py -x two"
    more = f"python3 check.py three > {shlex.quote(str(outside))}"
    host.steps = {"a": list(map(host.bash, [first, second, more]))}
    grants = {"commands": ["python3 check.py all"], "can_ask": True}
    [ended] = host.run([job("a", **grants)], answers={first: "run"})["a"]
    assert ended["questions"][0] == ["Bash", first, ["Bash(python3 check.py *)"]]
    assert [subject for _, subject, _ in ended["questions"]] == [first, more]
    assert (ended["commands"], outside.exists()) == ([first, second], False)


def test_a_retry_continues_its_conversation_and_each_cost_counts_once(host):
    host.steps = {"a": [f"first\n{DONE}", f"second\n{DONE}", f"third\n{DONE}"]}
    again = {"agent": "reviewer", "follow_up": "Mend it."}
    launcher = host.name.partition("-")[0]
    name = "0b1b5c1e-0000-4000-8000-000000000000" if launcher == "claude" else "ses_lost"
    lost = json.dumps([launcher, "reviewer", str(host.machine.project), name, 5])
    ended = host.run(
        [job("a", agent="reviewer"), job("lost", conversation=lost, **again)],
        [job("a", **again)],
        [job("a", **again)],
    )
    assert [one["text"].split()[0] for one in ended["a"]] == ["first", "second", "third"]
    costs = [one["cost"] for one in ended["a"] + ended["lost"]]
    assert costs[0] > 0 and costs == pytest.approx([costs[0]] * 4)
    last = host.requests["a"][-1]
    assert (last.text.count("<<a>>"), last.text.count("Mend it.")) == (1, 2)
    assert {tool.lower() for tool in last.tools} - {"skill"} == {"read", "glob", "grep"}
    assert ended["lost"][0]["kind"] == "answer"
    assert "Mend it." not in host.requests["lost"][0].text


def test_a_prompt_arrives_as_it_is_and_inlines_no_file(host):
    host.machine.write({"secret.txt": "the secret"})
    prompt = "/status <<a>> Add @types/node, and see @secret.txt \n@secret.txt\n" + "é" * 150_000
    host.run([job("a", prompt=prompt, agent="reviewer")])
    assert prompt in host.requests["a"][0].text
    assert "the secret" not in json.dumps(host.requests["a"][0].body)


def test_a_workers_commands_get_its_variables_and_end_with_it(host):
    left = "(setsid sleep 300 >/dev/null 2>&1 & echo $! >> pids); echo $SLOT >> slots"
    background = {"claude": {"run_in_background": True}, "opencode-2": {"background": True}}
    server = host.bash("echo $$ >> pids; sleep 300", **background.get(host.name, {"timeout": 2000}))
    hangs = "echo $$ >> pids; touch hanging; sleep 300"
    host.steps = {
        "done": [host.bash(left), server, host.bash("sleep 1")],
        "stopped": [host.bash(left), host.bash(hangs)],
        "after": [host.bash("for p in $(cat pids); do ps -o stat= -p $p; done > alive")],
    }
    free = {"allow": ["Bash"], "may_edit": True}
    ended = host.run(
        [
            job("done", env={"SLOT": "1"}, **free),
            job("stopped", env={"SLOT": "2"}, stop_at="hanging", **free),
        ],
        [job("after", **free)],
    )
    assert (ended["done"][0]["kind"], ended["done"][0]["text"]) == ("answer", DONE)
    assert (ended["stopped"][0]["kind"], ended["stopped"][0]["cost"] > 0) == ("interrupted", True)
    assert ended["stopped"][0]["action"].endswith(hangs)
    assert sorted(lines(host.machine, "slots")) == ["1", "2"]
    assert (len(lines(host.machine, "pids")), lines(host.machine, "alive")) == (4, [])
    assert not any(map(is_running, lines(host.machine, "pids")))
    kinds = [kind for kind, _ in ended["done"][0]["entries"]]
    assert kinds[:8] == ["prompt", *["call", "result"] * 3, "say"]


def test_errors_are_sorted_by_what_the_pool_should_do(host):
    limit = Failure(429, "Rate limit reached", "rate_limit_error", {"retry-after": "9000"})
    host.steps = {
        "limit": [limit],
        "key": [Failure(401, "bad key", "authentication_error")],
        "usage": [Failure(400, "You're out of extra usage.", "invalid_request_error")],
        "model": [Failure(404, "model: nope", "not_found_error")],
        "own": [Failure(400, "messages.1: no such block", "invalid_request_error")],
    }
    jobs = [job(name) for name in host.steps if name != "model"]
    ended = host.run([*jobs, job("model", model="mock/nope")])
    assert {name: one[0]["kind"] for name, one in ended.items()} == {
        "limit": "limited",
        "key": "fatal",
        "usage": "fatal",
        "model": "fatal",
        "own": "error",
    }
    if host.name != "claude":
        assert ended["limit"][0]["resets_at"] > time.time() + 600


def test_no_connection_is_an_error_that_every_task_would_meet(host):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        config = host.machine.home / ".config/opencode/opencode.json"
        config.write_text(config.read_text().replace(host.model.url, url))
        env = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_MAX_RETRIES": "2"}
        [ended] = host.run([job("a")], env=env)["a"]
    assert (ended["kind"], "cannot reach the model" in ended["text"]) == ("fatal", True), ended


@pytest.mark.parametrize("host", ["claude"], indirect=True)
def test_a_subscriptions_limit_comes_with_its_reset_time(host):
    reset = int(time.time()) + 90_000
    host.steps = {"a": [used_up(reset)]}
    [ended] = host.run([job("a")], env=subscription(host.model))["a"]
    assert (ended["kind"], ended["resets_at"]) == ("limited", reset)


@pytest.mark.parametrize("host", ["opencode-2"], indirect=True)
def test_a_worker_may_wait_for_its_background_command_and_then_has_one_verdict(host):
    def waits(name):
        return host.bash(f"until [ -e {name} ]; do sleep 0.05; done", background=True)

    def noticed(name, reply):
        """The command ends while the model is still writing this reply."""
        (host.machine.project / name).touch()
        time.sleep(2)
        return reply

    host.steps = {
        "waits": [waits("first"), "Waiting.", f"It passed.\n{DONE}"],
        "frees": [host.bash("sleep 4; touch first")],
        "notice": [waits("second"), lambda: noticed("second", f"the answer\n{DONE}"), "Ended."],
        "silent": [host.bash("true", background=True), "No verdict.", "None."],
    }
    ended = host.run([job(name) for name in host.steps])
    assert ended["waits"][0]["text"] == f"It passed.\n{DONE}"
    assert ended["notice"][0]["text"] == f"the answer\n{DONE}"
    assert ended["silent"][0]["text"] in ("No verdict.", "None.")


@pytest.mark.parametrize("host", ["opencode", "opencode-2"], indirect=True)
def test_one_private_process_has_all_workers_and_a_worktree_has_the_plugins_packages(host):
    plugin = """import { name } from "tiny";
        import { writeFileSync } from "node:fs";
        writeFileSync(new URL("../../loaded", import.meta.url), name);
        export default { id: import.meta.url, server: async () => ({}), setup() {} };"""
    locked = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    machine = host.machine
    machine.write(
        {".opencode/plugins/own.js": plugin, ".opencode/package-lock.json": json.dumps(locked)}
    )
    machine.run("git", "add", "--force", ".opencode/package-lock.json", check=True)
    machine.commit()
    machine.write({".opencode/node_modules/tiny/index.js": 'export const name = "tiny";'})
    worktree = machine.project.with_name("worktree")
    machine.run("git", "worktree", "add", worktree, check=True)
    sockets = "readlink /proc/$PPID/fd/* | tr -dc '0-9\\n' | grep ."
    listens = f"""{sockets} | grep -cFx "$(awk '$4 == "0A" {{ print $10 }}' /proc/net/tcp*)" """
    host.steps = dict.fromkeys("ab", [host.bash(f"echo $PPID; {listens}; true")])
    host.run([job("a"), job("b", folder=str(worktree))])
    seen = [host.requests[name][-1].results[0].split() for name in "ab"]
    assert seen[0] == seen[1] and seen[0][1] == ("0" if host.name == "opencode" else "1")
    assert not is_running(seen[0][0])
    assert not list(machine.home.glob("**/service*.json"))
    assert (worktree / "loaded").read_text() == "tiny"
    assert machine.run("git", "status", "--porcelain", cwd=worktree).stdout == "?? loaded\n"


@pytest.mark.parametrize("host", ["claude"], indirect=True)
def test_a_verdict_outlasts_a_stop_hook_and_a_background_notice(host):
    block = "grep -q '\"stop_hook_active\":true' || { echo Say more. >&2; exit 2; }"
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": block}]}]}
    write_tree(host.machine.home, {".claude/settings.json": json.dumps({"hooks": hooks})})
    waits = host.bash("until [ -e go ]; do sleep 0.05; done", run_in_background=True)
    host.steps = {
        "hook": [f"the answer\n{DONE}", "More."],
        "retracts": [DONE, "POOL_RESULT: failed: it does not"],
        "mid-turn": [[DONE, host.bash("true")], "No verdict.", "None."],
        "notice": [waits, f"the answer\n{DONE}", host.bash("touch go; sleep 1"), "Ended.", "Yes."],
    }
    ended = host.run([job(name, allow=["Bash"], may_edit=True) for name in host.steps])
    assert {name: one[0]["text"] for name, one in ended.items()} == {
        "hook": f"the answer\n{DONE}",
        "retracts": "POOL_RESULT: failed: it does not",
        "mid-turn": "None.",
        "notice": f"the answer\n{DONE}",
    }
    assert "<task-notification>" in json.dumps(host.requests["notice"][-1].body)


@pytest.mark.parametrize("host", ["opencode", "opencode-2"], indirect=True)
def test_a_guarded_agent_is_not_started_without_the_guards_plugin(host):
    (host.machine.project / ".opencode/plugins/agentgen-guard.js").unlink()
    own = "cat /proc/$PPID/environ /proc/$$/environ | tr '\\0' '\\n' | grep PASSWORD; echo read"
    host.steps = {"free": [host.bash(own)]}
    ended = host.run([job("qa", agent="qa"), job("free", allow=["Edit", "Read"])])
    assert (ended["qa"][0]["kind"], list(host.requests)) == ("unsafe", ["free"])
    assert "did not load the guard's plugin" in ended["qa"][0]["text"]
    # The server's password would let a read-only shell write, so no shell may find it.
    shown = host.requests["free"][-1].results[0].split()
    assert set(shown) - {f"OPENCODE_PASSWORD={'0' * 64}"} == {"read"}
