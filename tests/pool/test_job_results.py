"""What each launcher reports about a job and its account, on the real hosts."""

import json
from pathlib import Path

import pytest

from harness.machine import write_tree
from harness.model import Call, Failure, Truncated
from harness.screen import Screen
from pool.support import (
    DONE,
    Messenger,
    Workers,
    bash,
    calls,
    init,
    pool,
    reasons,
    run_json,
    states,
    status,
    subscription,
    task,
    write_tasks,
)
from pool.test_launchers import Host, job

HEADLESS = ["claude", "opencode", "opencode-2", "copilot"]
API_KEY = "sk-ant-api03-dummy-prefix-0123456789abcdefghij"
DECLINED = {"customApiKeyResponses": {"approved": [], "rejected": [API_KEY[-20:]]}}
DECLINED_NOTE = "ANTHROPIC_API_KEY is not used, because you declined it."
SUBSCRIPTION_HEADERS = {(None, "Bearer dummy")}


def create_host(launcher, machine, model):
    """Initialize the project for `launcher`, which is a name from HEADLESS or "mod"."""
    if launcher == "opencode-2":
        machine.use_opencode_2()
    if launcher == "copilot":
        machine.agentgen("init", "--host", "copilot", check=True)
    else:
        init(machine)
    if launcher == "mod":
        machine.trust()
    return Host("claude" if launcher == "mod" else launcher, machine, model)


def create_read_call(host, path):
    if host.name == "copilot":
        return Call("view", {"path": path})
    key = {"claude": "file_path", "opencode": "filePath", "opencode-2": "path"}[host.name]
    return Call("Read" if host.name == "claude" else "read", {key: path})


@pytest.mark.parametrize("launcher", [*HEADLESS, "mod"])
def test_read_paths_has_only_files_that_were_read_successfully(machine, model, launcher):
    host, root = create_host(launcher, machine, model), machine.project
    machine.write({"src/a.py": "a\n", "b.py": "b\n"})
    paths = [f"{root}/src/../b.py", f"{root}/missing.py", f"{root}/src", f"{root}/src/a.py"]
    host.steps = {"a": [create_read_call(host, path) for path in [*paths, f"{root}/b.py"]]}
    if launcher == "mod":
        write_tasks(machine, {"id": "a", "prompt": "<<a>>"})
        machine.claude("/agent-pool tasks.json", check=True)
        [checkpoint] = root.glob(".git/agentgen/runs/*/logs/a.1.jsonl.ending")
        ending = json.loads(checkpoint.read_text())
    else:
        [ending] = host.run([job("a", agent="reviewer")])["a"]
    assert ending["read_paths"] == [f"{root}/b.py", f"{root}/src/a.py"]


def run_tasks(machine, launcher, *options, env=None):
    """Run tasks.json with `launcher`. Return the exit code and all output."""
    if launcher == "mod":
        process = machine.claude("/agent-pool tasks.json", env=env)
    else:
        host = launcher.removesuffix("-2")
        process = pool(machine, "run", "tasks.json", "--host", host, *options, env=env)
    return process.returncode, process.stdout + process.stderr


def disable_opencode_plugin(machine):
    """Force one `opencode run` per task. Return the environment variables that this needs."""
    if machine.has_opencode_2():
        program = machine.bin / "opencode"
        script = f'#!/bin/sh\n[ "$1" != serve ] || exit 1\nexec {program.resolve()} "$@"\n'
        program.unlink()
        program.write_text(script)
        program.chmod(0o755)
    return {"OPENCODE_PURE": "1"}


SPLIT_REVIEW = [Truncated("STATUS: REQUEST_CH"), Truncated("ANGES\nA bug."), DONE]


@pytest.mark.parametrize("launcher", ["claude", "opencode-2", "copilot"])
def test_reply_split_by_output_token_limit_is_joined(machine, model, launcher):
    host = create_host(launcher, machine, model)
    host.steps = {"a": SPLIT_REVIEW}
    write_tasks(machine, task("a", agent="reviewer", retries=0))
    exit_code, _ = run_tasks(machine, launcher)
    [result] = status(machine)["tasks"]
    assert (exit_code, result["state"], result["status"]) == (1, "done", "REQUEST_CHANGES")
    assert Path(result["answer"]).read_text() == "STATUS: REQUEST_CHANGES\nA bug.\n"


def test_opencode_2_without_plugin_joins_split_reply(machine, model):
    host = create_host("opencode-2", machine, model)
    host.steps = {"a": SPLIT_REVIEW}
    [ending] = host.run([job("a")], env=disable_opencode_plugin(machine))["a"]
    assert "each task gets a process of its own" in host.remarks
    assert ending["text"] == f"STATUS: REQUEST_CHANGES\nA bug.\n{DONE}"


@pytest.mark.parametrize("has_plugin", [True, False])
def test_opencode_1_reports_truncated_reply_as_error(machine, model, has_plugin):
    host = create_host("opencode", machine, model)
    host.steps = {"a": [Truncated(f"STATUS: APPROVE\n{DONE}\nHowever")]}
    env = {} if has_plugin else disable_opencode_plugin(machine)
    [ending] = host.run([job("a")], env=env)["a"]
    expected = ("error", "the reply was truncated at the model's output token limit")
    assert (ending["kind"], ending["text"]) == expected


def test_mod_uses_restated_reply_and_rejects_one_without_status(machine, model):
    host = create_host("mod", machine, model)
    head = Truncated("STATUS: REQUEST_CHANGES\nA long")
    host.steps = {"a": [head, f"STATUS: REQUEST_CHANGES\nShort.\n{DONE}"], "b": [head, DONE]}
    write_tasks(machine, *(task(name, agent="reviewer", retries=0) for name in "ab"))
    assert run_tasks(machine, "mod")[0] == 1
    assert "give the whole answer again" in host.requests["a"][-1].prompts[-1]
    result = status(machine)
    assert Path(result["tasks"][0]["answer"]).read_text() == "STATUS: REQUEST_CHANGES\nShort.\n"
    assert states(result) == {"a": ("done", 1), "b": ("failed", 1)}
    assert reasons(result)["b"].startswith("a reply with no STATUS line is no verdict")


@pytest.mark.parametrize("launcher", ["claude", "mod", "opencode-2", "copilot"])
def test_truncated_reply_is_no_verdict_if_next_request_fails(machine, model, launcher):
    host = create_host(launcher, machine, model)
    failure = Failure(400, "messages.1: no such block", "invalid_request_error")
    host.steps = {"a": [Truncated(f"STATUS: APPROVE\n{DONE}\nHowever"), failure]}
    write_tasks(machine, task("a", agent="reviewer", retries=0))
    assert run_tasks(machine, launcher)[0] == 1
    assert "no such block" in reasons(status(machine))["a"]


@pytest.mark.parametrize("launcher", [*HEADLESS, "mod"])
def test_task_whose_only_command_was_refused_fails(machine, model, launcher):
    create_host(launcher, machine, model)
    machine.write({"opencode.json": '{"permission": {"bash": "ask"}}'})
    write_tasks(machine, task("a"))
    workers = Workers(model, {"a": calls(lambda request: bash(request, "perl -e 1"))})
    exit_code, output = run_tasks(machine, launcher)
    assert (exit_code, workers.launches) == (1, {"a": 1})
    assert "Bash `perl -e 1` was refused, and the worker ran and edited nothing" in output
    assert "--allow 'Bash(perl -e 1)'" in output


def test_refusal_in_retry_does_not_discard_earlier_work(machine, model):
    host = create_host("claude", machine, model)
    host.steps = {"a": [host.write("new.txt"), "No result line.", host.bash("perl -e 1"), DONE]}
    write_tasks(machine, task("a"))
    exit_code, result = run_json(machine, "tasks.json", "--host", "claude")
    assert (exit_code, states(result)) == (0, {"a": ("done", 2)})
    assert "refused Bash `perl -e 1`" in result["tasks"][0]["note"]


def get_credentials(model):
    headers = [request.headers for request in model.requests]
    return {(header["x-api-key"], header["authorization"]) for header in headers}


def get_account_lines(output):
    return [line for line in output.splitlines() if line.startswith("Account: ")]


def store_subscription_login(machine, model):
    """Store a dummy login. Return an environment that has API_KEY and no OAuth token."""
    login = {"accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 4 * 10**12}
    login |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
    write_tree(machine.home, {".claude/.credentials.json": json.dumps({"claudeAiOauth": login})})
    return subscription(model) | {"ANTHROPIC_API_KEY": API_KEY, "CLAUDE_CODE_OAUTH_TOKEN": ""}


def test_key_declined_in_host_dialog_is_not_used_by_any_worker(machine, model):
    create_host("mod", machine, model)
    write_tasks(machine, task("a"))
    workers = Workers(model)
    env = store_subscription_login(machine, model) | {"ANTHROPIC_API_KEY": f"{API_KEY} "}
    with Screen(machine, "claude", env=env) as screen:
        screen.wait("Do you want to use this API key?")
        screen.wait(lambda: screen.press("Enter") or "Do you want to use" not in screen.text())
        screen.enter("/agent-pool tasks.json", lambda: workers.launches)
        screen.wait("1 total, 1 done")
        assert "Account: your Claude subscription." in screen.text()
    exit_code, output = run_tasks(machine, "claude", "--again", env=env)
    assert (exit_code, workers.launches) == (0, {"a": 2})
    assert get_credentials(model) == SUBSCRIPTION_HEADERS
    expected = f"Account: your Claude subscription (max). {DECLINED_NOTE}"
    assert get_account_lines(output) == [expected]


@pytest.mark.parametrize("source", ["config_directory", "legacy_state_file", "settings_env"])
def test_declined_key_is_not_used_by_worker_or_planner(machine, model, source):
    create_host("claude", machine, model)
    env = subscription(model) | {"ANTHROPIC_API_KEY": API_KEY}
    state_path = ".claude/.config.json" if source == "legacy_state_file" else ".claude.json"
    if source == "config_directory":
        env["CLAUDE_CONFIG_DIR"], state_path = str(machine.home / "other"), "other/.claude.json"
    elif source == "settings_env":
        settings = json.dumps({"env": {"ANTHROPIC_API_KEY": API_KEY}})
        write_tree(machine.home, {".claude/settings.json": settings})
        env["ANTHROPIC_API_KEY"] = "overridden"
    write_tree(machine.home, {state_path: json.dumps(DECLINED)})
    write_tasks(machine, task("a"))
    plan = json.dumps({"tasks": [{"id": "b", "prompt": "Add it."}]})
    plays = {"a": calls(lambda request: bash(request, 'echo "key=[$ANTHROPIC_API_KEY]"'))}
    Workers(model, plays, main=lambda request: f"```json\n{plan}\n```")
    exit_code, output = run_tasks(machine, "claude", "--allow", "Bash", env=env)
    assert model.requests[-1].results[0].startswith("key=[]")
    draft = pool(machine, "draft", "add a flag", "--host", "claude", env=env, check=True)
    assert (exit_code, get_credentials(model)) == (0, SUBSCRIPTION_HEADERS)
    expected = f"Account: your Claude subscription. {DECLINED_NOTE}"
    assert get_account_lines(output + draft.stderr) == [expected] * 2


def test_declined_key_without_login_stops_run_before_any_request(machine, model):
    create_host("claude", machine, model)
    write_tree(machine.home, {".claude.json": json.dumps(DECLINED)})
    write_tasks(machine, task("a"))
    exit_code, output = run_tasks(machine, "claude", env={"ANTHROPIC_API_KEY": API_KEY})
    assert (exit_code, model.requests, "could not sign in" in output) == (1, [], True)
    assert get_account_lines(output) == [f"Account: none; run `claude auth login`. {DECLINED_NOTE}"]


@pytest.mark.parametrize("launcher", ["mod", "tickets"])
def test_headless_session_with_declined_key_starts_no_worker(machine, model, launcher):
    create_host("mod" if launcher == "mod" else "claude", machine, model)
    state_path = machine.home / ".claude.json"
    state = json.loads(state_path.read_text()) if launcher == "mod" else {}
    state_path.write_text(json.dumps(state | DECLINED))
    write_tasks(machine, task("a"))
    workers = Workers(model, main=Messenger())
    # CLAUDE_CODE_ENTRYPOINT is what the shell of an interactive session would pass on.
    env = {"ANTHROPIC_API_KEY": API_KEY, "CLAUDE_CODE_ENTRYPOINT": "cli"}
    output = machine.claude("/agent-pool tasks.json", "--allowedTools", "Bash", env=env).stdout
    output += "".join(request.text for request in workers.others)
    assert not workers.launches
    assert "this headless session bills the ANTHROPIC_API_KEY that you declined" in output


@pytest.mark.parametrize(
    ("launcher", "expected"),
    [
        ("claude", "the API key from ANTHROPIC_API_KEY, billed per token"),
        ("opencode", "your OpenCode provider mock"),
        ("opencode-2", "your OpenCode provider mock"),
        ("copilot", "your provider at 127.0.0.1 (COPILOT_PROVIDER_BASE_URL)"),
    ],
)
def test_run_prints_account_at_start_without_secret(machine, model, launcher, expected):
    create_host(launcher, machine, model)
    write_tasks(machine, task("a"))
    Workers(model)
    env = dict.fromkeys(["ANTHROPIC_API_KEY", "COPILOT_PROVIDER_API_KEY", "GH_TOKEN"], API_KEY)
    exit_code, output = run_tasks(machine, launcher, env=env)
    assert (exit_code, output.splitlines()[1]) == (0, f"Account: {expected}.")
    assert API_KEY[-8:] not in output


@pytest.mark.parametrize("launcher", ["opencode", "opencode-2"])
@pytest.mark.parametrize("model_source", ["agent", "task"])
def test_opencode_account_is_provider_of_task_model(machine, model, launcher, model_source):
    create_host(launcher, machine, model)
    config_path = machine.home / ".config/opencode/opencode.json"
    config = json.loads(config_path.read_text())
    provider = {"env": ["OTHER_KEY"], "options": {"baseURL": f"{model.url}/v1"}}
    config["provider"]["other"] = config["provider"]["mock"] | provider
    config["enabled_providers"].append("other")
    config_path.write_text(json.dumps(config))
    machine.write({".opencode/agents/paid.md": "---\ndescription: d\nmodel: other/big\n---\nGo."})
    fields = {"agent": "paid"} if model_source == "agent" else {"model": "other/big"}
    write_tasks(machine, task("a", **fields))
    workers = Workers(model)
    _, output = run_tasks(machine, launcher, env={"OTHER_KEY": API_KEY})
    assert workers.first["a"].headers["authorization"] == f"Bearer {API_KEY}"
    expected = "Account: your OpenCode provider other (API key from OTHER_KEY)."
    assert get_account_lines(output) == [expected]
