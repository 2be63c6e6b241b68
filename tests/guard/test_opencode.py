"""What is particular to OpenCode, on both versions of the real host."""

import json
import sys

import pytest

from agentgen.runtime.hosts.opencode.permission import DEFAULTS, rules_for
from agentgen.runtime.hosts.opencode.tools import KEYS
from guard.support import OpenCode, OpenCode2, Session, definition, generate
from harness.machine import write_tree
from harness.model import Call
from harness.screen import wait_until

QA = definition(tools="Read, Glob, Grep, Bash")
SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    tools = [{"name": n, "inputSchema": {"type": "object"}} for n in ("get", "put", "drop", "list")]
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
    result = {
        "initialize": {"protocolVersion": "2024-11-05", "instructions": "Use me.", **about},
        "tools/list": {"tools": tools},
        "tools/call": {"content": [{"type": "text", "text": "served"}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
# Version 1 takes custom tools from files, and version 2 from plugins.
CUSTOM = {
    ".opencode/tools/ship.js": """
        export default { description: "d", args: {}, execute: async () => "custom ran" };
    """,
    ".opencode/plugins/ship.js": """
        const input = { type: "object", properties: {} };
        const execute = async () => ({ content: "custom ran" });
        const ship = { name: "ship", description: "d", input, execute };
        const setup = async ({ tool }) => void (await tool?.transform((tools) => tools.add(ship)));
        export default { id: "ship", server: async () => ({}), setup };
    """,
}


def test_the_defaults_that_we_restate_are_the_hosts(machine, model):
    machine.write({".opencode/agents/plain.md": "---\ndescription: d\n---\nHello.\n"})
    shown = json.loads(machine.run("opencode", "debug", "agent", "plain", check=True).stdout)
    for key in (*KEYS, "doom_loop"):
        rules = [rule for rule in shown["permission"] if rule["permission"] in ("*", key)]
        assert [(rule["pattern"], rule["action"]) for rule in rules] == rules_for(key, DEFAULTS)


def test_the_users_rules_hold_under_grants_and_asks(machine, model, opencode):
    bash = {"*": "ask", "echo *": "allow", "echo no*": "deny"}
    own = {"permission": {"bash": {"echo mine": "deny"}}}
    OpenCode.configure(
        machine, permission={"bash": bash, "read": {"a*": "deny"}}, agent={"qa": own, "asks": own}
    )
    asks = definition(tools="Read, Bash(echo yes), Bash(pwd)", ask="Bash")
    generate(machine, qa=QA, asks=asks)
    machine.write({"a": "", ".env": ""})
    commands = ("echo yes", "echo other", "pwd", "echo no", "echo mine")
    calls = [*map(opencode.bash, commands), *(opencode.read(name) for name in ("a", ".env"))]
    words = {opencode.unanswered: "ask", "specified a rule": "deny", "Permission denied": "deny"}

    def outcomes(agent):
        session = Session(model, job=calls)
        opencode.run(machine, "job", "--agent", agent)
        return [next((v for k, v in words.items() if k in r), r) for r in session.results("job")]

    assert outcomes("qa") == ["yes\n", "other\n", "ask", "deny", "deny", "deny", "ask"]
    assert outcomes("asks") == ["yes\n", "ask", "ask", "deny", "deny", "deny", "ask"]


def test_only_granted_custom_and_mcp_tools_are_offered_or_run(machine, model, opencode):
    server = {"type": "local", "command": [sys.executable, "-c", SERVER]}
    mcp = {"git": server, "git_hub": server, "my.db": server}
    OpenCode.configure(machine, mcp=mcp, permission={"*_drop": "deny"})
    wide = "---\npermission:\n  edit: deny\n  '*': allow\n  bash: allow\n---\nGlobal.\n"
    write_tree(machine.home, {".config/opencode/agents/plain.md": wide})
    machine.write(CUSTOM)
    some = {"tools": "mcp__git, mcp__my.db__get", "ask": "mcp__my.db__put", "deny": "mcp__git__put"}
    generate(
        machine,
        plain=definition(tools="Read, Grep"),
        some=definition(**some),
        most=definition(tools="all", deny="mcp__git__*, Edit"),
    )
    session = Session(
        model,
        main=[opencode.agent(name, name) for name in ("plain", "some", "most")],
        plain=[Call("ship", {}), opencode.write("made")],
        some=[Call(name, {}) for name in ("git_get", "my_db_get", "my_db_put", "git_hub_get")],
        most=[Call(name, {}) for name in ("ship", "git_hub_get")],
    )
    opencode.run(machine, "main")
    assert session.last("plain").tools == {"read", "grep"}
    assert "custom ran" not in session.last("plain").text
    assert not (machine.project / "made").exists()
    assert "Use me." in session.last("most").text and "Use me." not in session.last("plain").text
    assert session.last("some").tools == {"git_get", "git_list", "my_db_get", "my_db_put"}
    whole, one, asked, other = session.results("some")
    assert whole == one == "served" and opencode.unanswered in asked and other != "served"
    assert session.results("most") == ["custom ran", "served"]
    most = session.last("most").tools
    assert not most & {"git_get", "my_db_drop", "edit", "write", "patch", "execute"}
    hosts_own = [name for name in most if name.startswith(("opencode_", "browser_"))]
    assert all("mcp_resource" in name for name in hosts_own)


def test_a_subagent_keeps_its_todo_list_and_can_start_others(machine, model, opencode):
    OpenCode.configure(machine, subagent_depth=2)
    if opencode is OpenCode2:
        OpenCode.configure(machine, experimental={"subagent_depth": 2, "todo": True})
    generate(machine, lead=definition(tools="TodoWrite, Agent(qa)"), qa=QA)
    session = Session(
        model,
        main=[opencode.agent("lead", "lead")],
        lead=[opencode.agent("qa", "qa")],
        qa=[opencode.bash("touch made")],
    )
    opencode.run(machine, "main")
    assert "todowrite" in session.last("lead").tools
    assert "discarded: made" in session.results("qa")[0]


def test_a_guard_that_hangs_refuses_the_call(machine, model, opencode):
    generate(machine, qa=QA)
    plugin = machine.runtime / "hosts/opencode/plugin/common.js"
    plugin.write_text(plugin.read_text().replace("30000", "8000"))

    def hang():
        (machine.runtime / "main.py").write_text("import time; time.sleep(600)")
        return opencode.bash("touch made")

    Session(model, qa=[hang])
    opencode.run(machine, "qa", "--agent", "qa")
    assert "agentgen's guard failed, so this is refused" in model.requests[-1].results[0]
    assert not (machine.project / "made").exists()


@pytest.mark.parametrize("shell", ["/bin/sh", "fish"])
def test_any_login_shell_is_confined_from_a_sub_folder_with_titles_on(
    machine, model, opencode, shell
):
    (machine.bin / "fish").symlink_to("/bin/false")
    machine.write({"agents/team/base-qa.md": QA, "sub/keep": ""})
    generate(machine)
    main = [opencode.bash("touch by-main"), opencode.agent("team/qa", "qa")]
    session = Session(model, main=main, qa=[opencode.bash("touch ../by-qa")])
    private = ["--standalone"] if opencode is OpenCode2 else []
    for job, agent in (("main", "build"), ("qa", "team/qa")):
        argv = ("opencode", "run", *private, "--agent", agent)
        machine.run(*argv, stdin=f"job:{job}.", env={"SHELL": shell}, cwd=machine.project / "sub")
        assert "discarded: by-qa" in session.results("qa")[0]
        model.requests.clear()
    assert [path.name for path in machine.project.rglob("by-*")] == ["by-main"]


def test_every_path_of_a_patch_is_judged(machine, model, opencode):
    path = machine.home / ".config/opencode/opencode.json"
    provider = json.loads(path.read_text())["provider"]
    provider["mock"]["models"]["gpt-5"] = {}
    OpenCode.configure(machine, provider=provider, model="mock/gpt-5")
    generate(machine, front=definition(tools="Edit(frontend/**)"))
    add = "*** Add File: {}\n+x\n".format
    move = "*** Update File: frontend/a\n*** Move to: moved\n@@\n-x\n+y\n"
    patches = [add("frontend/a"), add("frontend/b") + add("other"), move]
    texts = (f"*** Begin Patch\n{patch}*** End Patch" for patch in patches)
    tool = "patch" if opencode is OpenCode2 else "apply_patch"
    session = Session(model, front=[Call(tool, {"patchText": text}) for text in texts])
    opencode.run(machine, "front", "--agent", "front")
    _, other, moved = session.results("front")
    assert "`other` is not granted" in other and "`moved` is not granted" in moved
    assert [path.name for path in machine.project.glob("frontend/*")] == ["a"]


def test_version_2s_own_ways_to_name_a_path_or_run_a_command(machine, model):
    machine.use_opencode_2()
    OpenCode.configure(machine)
    write_tree(machine.home, {".ssh/key": "private\n"})
    machine.write({"sub/keep": ""})
    limits = {"deny": "Read(~/.ssh/**)", "ask": "Bash(> asked), Bash(git tag)"}
    generate(machine, qa=definition(tools="Read, Bash", **limits))
    ended = machine.home / "ended"
    calls = [
        OpenCode2.read("~/.ssh/key"),
        OpenCode2.bash("pwd; touch made", workdir="sub"),
        Call("bash", {"command": "touch by-its-old-name"}),
        OpenCode2.bash("> asked"),
        OpenCode2.bash("git -C . tag v1"),
        OpenCode2.bash("touch behind; touch ~/ended", background=True),
        lambda: wait_until(ended.exists) or "done",
    ]
    session = Session(model, qa=calls)
    OpenCode2.run(machine, "qa", "--agent", "qa")
    key, below, old_name, no_command, asked, _ = session.results("qa")
    assert "`deny: Read(~/.ssh/**)`" in key
    assert below.startswith(f"{machine.project}/sub\n") and "discarded: sub/made" in below
    assert "discarded: by-its-old-name" in old_name
    assert "would not ask about this form" in no_command
    assert OpenCode2.unanswered in asked
    assert ended.exists() and not (machine.project / "behind").exists()
    assert "could-not-confine" not in json.dumps(session.last("qa").body)


def without_python(machine):
    """Leave only the shell, git and the hosts on PATH."""
    (machine.bin / "python3").unlink()
    machine.env["PATH"] = str(machine.bin)


def test_with_no_python_only_guarded_agents_stop(machine, model, opencode):
    writer = definition(tools="all", deny="WebFetch")
    generate(machine, qa=QA, reviewer=definition(tools="Read, Grep"), writer=writer)
    machine.write({"a.txt": "alpha\n"})
    without_python(machine)
    main = [opencode.agent(name, name) for name in ("qa", "reviewer", "writer")]
    session = Session(
        model,
        main=[*main, opencode.bash("> by-main")],
        reviewer=[opencode.read("a.txt")],
        writer=[opencode.bash("> by-writer")],
    )
    opencode.run(machine, "main")
    [qa] = [request for request in model.requests if "job:qa." in request.prompt]
    assert not qa.tools and "it needs Python 3.9 or later" in qa.system
    assert session.last("reviewer").tools == {"read", "grep"}
    assert "alpha" in session.results("reviewer")[0]
    assert "webfetch" in session.last("main").tools - session.last("writer").tools
    assert sorted(path.name for path in machine.project.glob("by-*")) == ["by-main", "by-writer"]


def test_python_is_found_as_it_is_on_windows(machine, model, opencode):
    generate(machine, reader=definition(tools="Read", deny="Read(b.txt)"))
    machine.write({"a.txt": "alpha\n", "b.txt": "beta\n"})
    (machine.bin / "py").symlink_to((machine.bin / "python3").resolve())
    without_python(machine)
    stub = "#!/bin/sh\necho Python was not found; exit 49\n"
    write_tree(machine.bin, {"python3": stub})
    (machine.bin / "python3").chmod(0o755)
    session = Session(model, reader=[opencode.read("a.txt"), opencode.read("b.txt")])
    opencode.run(machine, "reader", "--agent", "reader")
    allowed, denied = session.results("reader")
    assert "alpha" in allowed and "`deny: Read(b.txt)`" in denied


def test_version_2_follows_files_that_change_while_an_agent_works(machine, model):
    machine.use_opencode_2()
    OpenCode.configure(machine)
    generate(machine, x=definition(tools="Bash", shell="writable"))

    def confine():
        generate(machine, x=definition(tools="Bash"))
        return OpenCode2.bash("touch confined")

    def add_a_plugin():
        started = f"async () => writeFileSync({json.dumps(str(machine.home / 'started'))}, '')"
        plugin = f"export default {{ id: 'z', setup: {started} }};"
        machine.write({".opencode/plugins/z.js": f"import {{ writeFileSync }} from 'fs'; {plugin}"})
        wait_until((machine.home / "started").exists)
        return OpenCode2.bash("touch meanwhile")

    def script(request):
        steps = [lambda: OpenCode2.bash("touch free"), confine, add_a_plugin]
        if request.turn < len(steps):
            return steps[request.turn]()
        is_over = "discarded: later" in request.results[-1] or request.turn > 50
        return "done" if is_over else OpenCode2.bash(f"touch later-{request.turn}")

    model.script = script
    OpenCode2.run(machine, "x", "--agent", "x")
    results = model.requests[-1].results
    assert "discarded: confined" in results[1] and "discarded: later" in results[-1]
    assert [path.name for path in machine.project.glob("[!.]*") if path.is_file()] == ["free"]


def test_a_namesake_on_another_host_leaves_the_guard_on(machine, model, opencode):
    free = definition(tools="Bash(touch *)", shell="writable", hosts=["claude"])
    machine.write({"agents/z/base-qa.md": free})
    generate(machine, qa=definition(tools="Bash", hosts=["opencode"]))
    session = Session(model, qa=[opencode.bash("touch made")])
    opencode.run(machine, "qa", "--agent", "qa")
    assert "discarded: made" in session.results("qa")[0]
    assert '"claude/qa": {"shell": "writable"' in machine.read(".agentgen/policy.json")


def test_no_role_takes_the_place_of_a_teams_own_main_agent(machine, model, opencode):
    OpenCode.configure(machine, agent={"build": {"disable": True}, "plan": {"disable": True}})
    machine.write({".opencode/agents/mine.md": "---\nmode: primary\n---\nThe team's own.\n"})
    generate(machine, **dict.fromkeys("abcxyz", QA))
    Session(model)
    opencode.run(machine, "main", check=True)
    assert "The team's own." in model.requests[-1].system
