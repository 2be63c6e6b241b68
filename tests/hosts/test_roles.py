"""What the real hosts offer each generated agent."""

import json
import random
import re
import time

import pytest

from harness import mcp_server
from harness.agents import definition, markdown, opencode_agents, start_each
from harness.machine import write_tree
from harness.model import Call

ROLES = ["planner", "builder", "investigator", "reviewer", "qa", "security"]
SEARCH = {"Read", "Glob", "Grep"}


@pytest.fixture(params=[1, 2], ids=["opencode1", "opencode2"])
def version(request, machine, model):
    """Each version of OpenCode."""
    if request.param == 2:
        machine.use_opencode_2()
    return request.param


def test_claude_offers_each_role_its_row_and_no_more(machine, model):
    servers = {"notes": {"command": "python3", "args": [mcp_server.__file__]}}
    machine.write({"mcp.json": json.dumps({"mcpServers": servers})})
    machine.agentgen("init", check=True)
    env = {"ENABLE_TOOL_SEARCH": "false"}  # So that no tool is held back until it is asked for.
    seen = start_each(machine, model, "claude", ROLES, "--mcp-config", "mcp.json", env=env)

    assert seen.pop("builder").tools >= {"Edit", "Write", "Bash", "mcp__notes__add"}
    default = model.requests[0].model
    assert {name: (request.tools, request.model) for name, request in seen.items()} == {
        "planner": (SEARCH | {"WebSearch"}, default),
        "investigator": ({"Read", "Bash"}, default),
        "qa": ({"Read", "Bash"}, default),
        "reviewer": (SEARCH, "claude-opus-4-6"),
        "security": (SEARCH, "claude-opus-4-6"),
    }
    assert "You review a change" in seen["reviewer"].system
    assert "Read up to 5 files yourself" in model.requests[0].text


def test_opencode_offers_each_role_its_row_and_no_more(machine, model, version):
    server = {"type": "local", "command": ["python3", mcp_server.__file__]}
    machine.write(
        {
            "opencode.json": json.dumps({"mcp": {"notes": server}, "subagent_depth": 2}),
            "agentgen.toml": '[models]\n"claude-opus-4-6" = { opencode = "mock/big" }\n',
        }
    )
    machine.agentgen("init", check=True)
    seen = start_each(machine, model, "opencode", ROLES, env={"OPENCODE_ENABLE_EXA": "1"})

    shell, mcp = ("bash", "notes_add") if version == 1 else ("shell", "execute")
    assert seen.pop("builder").tools >= {"edit", "write", shell, mcp}
    search = {"read", "glob", "grep"}
    assert {name: (request.tools, request.model) for name, request in seen.items()} == {
        "planner": (search | {"websearch"}, "m"),
        "investigator": (search | {shell}, "m"),
        "qa": (search | {shell}, "m"),
        "reviewer": (search, "big"),
        "security": (search, "big"),
    }
    assert "You review a change" in seen["reviewer"].system
    assert "Read up to 5 files yourself" in model.requests[0].system


def test_opencode_keeps_the_users_own_deny_and_ask(machine, model, version):
    permission = {"read": {"secret.txt": "deny", "shy.txt": "ask"}}
    machine.write({"opencode.json": json.dumps({"permission": permission})})
    machine.write({name: f"inside {name}" for name in ("open.txt", "secret.txt", "shy.txt")})
    machine.write({"agents/base-reader.md": definition()})
    machine.agentgen("generate", check=True)
    names = ["open.txt", "secret.txt", "shy.txt"]
    field = "filePath" if version == 1 else "path"
    reads = [Call("read", {field: str(machine.project / name)}) for name in names]
    model.script = lambda request: [*reads, "ok"][request.turn]

    done = machine.opencode("go", "--agent", "reader")

    assert "inside open.txt" in done.stdout
    assert "inside secret.txt" not in done.stdout
    assert "inside shy.txt" not in done.stdout
    assert "permission requested: read (shy.txt)" in done.stderr


def test_denying_bash_under_all_leaves_no_other_shell(machine, model):
    machine.write({"agents/base-a.md": definition("deny: Bash, Edit, Write", tools="all")})
    machine.agentgen("generate", check=True)
    seen = start_each(machine, model, "claude", ["a"], env={"ENABLE_TOOL_SEARCH": "false"})
    assert "WebFetch" in seen["a"].tools
    assert not seen["a"].tools & {"Bash", "Monitor", "Edit", "Write", "NotebookEdit"}


PIECES = [
    *("---", "\n---\n", "\ntools: Bash\n", "\npermission: allow\n", ": ", " #", '"', "'", "\\"),
    *("*", "&a", "!x", "|", ">", "{{ x }}", "[", "}", "\r", "\t", "\x85", "\u2028", "\ufeff"),
    *("검토", "😀", "null", "1e3", "-", "...", "\x00", "\x1b[2J", " ", "%", "@a", "`", "word"),
]
NAME_PIECES = ["---", "-", "true", "1e3", "0x1", " tools", "검토", ".", "_", "null", "a"]


@pytest.mark.parametrize("program", ["claude", "opencode1", "opencode2"])
def test_no_description_or_name_widens_a_grant(machine, model, program):
    host, granted = ("claude", {"Read"}) if program == "claude" else ("opencode", {"read"})
    if program == "opencode2":
        machine.use_opencode_2()
    rng = random.Random(2)
    names = [f"{n}{''.join(rng.choices(NAME_PIECES, k=rng.randint(0, 3)))}0" for n in range(1, 31)]
    for number, name in enumerate(names):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 8))) + "x"
        quoted = json.dumps(text).replace(r"\ud83d\ude00", "😀")
        lines = (f'name: "{name}"', f"description: {quoted}", "tools: Read")
        machine.write({f"agents/base-{number}---x.md": markdown(*lines)})
    machine.agentgen("generate", check=True)

    seen = start_each(machine, model, host, names)

    assert {name: request.tools for name, request in seen.items()} == dict.fromkeys(names, granted)


def test_global_agents_load_from_each_hosts_own_folder(machine, model):
    config = machine.home / ".config/opencode/opencode.json"
    write_tree(machine.home, {"xdg/opencode/opencode.json": config.read_text()})
    env = {
        "CLAUDE_CONFIG_DIR": f"{machine.home}/my claude",
        "XDG_CONFIG_HOME": f"{machine.home}/xdg",
    }
    machine.agentgen("init", "--global", env=env, check=True)
    elsewhere = machine.home / "elsewhere"
    elsewhere.mkdir()

    def check(host, tools):
        seen = start_each(machine, model, host, ["reviewer"], env=env, cwd=elsewhere)
        assert seen["reviewer"].tools == tools
        assert "Delegating to subagents" in model.requests[0].text

    check("claude", SEARCH)
    check("opencode", {"read", "glob", "grep"})
    machine.use_opencode_2()
    check("opencode", {"read", "glob", "grep"})
    assert not (machine.project / ".claude").exists()


def test_opencode_config_dir_is_honoured(machine, model):
    env = {"OPENCODE_CONFIG_DIR": f"{machine.home}/custom"}
    machine.agentgen("init", "--global", env=env, check=True)
    assert set(opencode_agents(machine, env=env)) == set(ROLES)


@pytest.mark.parametrize("host", ["claude", "opencode"])
def test_handoff_reaches_the_model_with_the_users_note(machine, model, host):
    machine.agentgen("init", check=True)
    if host == "claude":
        machine.claude("/handoff finish it's $(parser)", check=True)
    else:
        machine.opencode("finish it's $(parser)", "--command", "handoff", check=True)
    assert "Write `HANDOFF.md`" in model.requests[-1].text
    assert "finish it's $(parser)" in model.requests[-1].text


def test_the_roles_work_as_teammates(machine, model):
    """Each keeps its prompt and its limits, and can message the lead."""
    machine.agentgen("init", check=True)
    machine.trust()

    def script(request):
        if who := re.search(r"WHO=(\w+)", request.prompt):
            report = {"to": "team-lead", "message": f"FROM={who[1]}", "summary": "report"}
            return "ok" if request.turn else Call("SendMessage", report)
        starts = ({"prompt": f"WHO={r}", "subagent_type": r, "name": f"my-{r}"} for r in ROLES)
        return "ok" if request.turn else [Call("Agent", {"description": "d", **s}) for s in starts]

    def reported():
        lead = (request for request in model.requests if "WHO=" not in request.prompt)
        return set(re.findall(r"FROM=(\w+)", "".join(request.text for request in lead)))

    model.script = script
    env = {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1", "ENABLE_TOOL_SEARCH": "false"}
    tmux = ("tmux", "-S", machine.home / "tmux")
    claude = ("claude", "--permission-mode", "acceptEdits", "--teammate-mode", "in-process", "go")
    machine.run(*tmux, "new-session", "-d", *claude, env=env, check=True)
    try:
        deadline = time.monotonic() + 90
        while reported() != set(ROLES):
            assert time.monotonic() < deadline, machine.run(*tmux, "capture-pane", "-p").stdout
            time.sleep(0.2)
    finally:
        machine.run(*tmux, "kill-server")
    reviewer = next(request for request in model.requests if "WHO=reviewer" in request.prompt)
    assert "You review a change" in reviewer.system
    assert "SendMessage" in reviewer.tools
    assert not reviewer.tools & {"Edit", "Write", "Bash", "Agent"}
