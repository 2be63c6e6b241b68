"""Rules on commands and MCP tools, on the real hosts."""

import json
import shlex

from guard.support import Claude, OpenCode, Session, definition, fill, generate
from harness import mcp_server
from harness.agents import markdown
from harness.model import Call

EVERYDAY = {
    "[[ -f a.txt && ! -d a.txt ]] && echo is-file": "is-file",
    "n=1; echo sum-$((n+1))": "sum-2",
    'false | true; echo "first-${PIPESTATUS[0]}"': "first-1",
    'SHA=0123456789; echo "short-${SHA:0:7}."': "short-0123456.",
    "printf 'a\\tsecond\\n' | cut -d$'\\t' -f2": "second",
    'for F in a b; do cat "$F.txt"; done': "alpha\nbeta",
    "PY=python3; $PY -c 'print(6 * 7)'": "42",
    "case a in a) echo `echo nested`;; esac": "nested",
}
DENIED = ["git tag v1", "rm -rf src", "T='git tag'; $T v2", "[[ -n $(git tag v3) ]]"]
# The user is asked about each of these, and nobody answers.
ASKED = [
    "touch asked one",
    "mkdir made -p",
    "echo `touch asked two`",
    "case a in a) touch asked three;; esac",
    "f() { touch asked four; }; f",
    "[[ -n $(touch asked five) ]]",
    "echo ${X:-$(touch asked six)} $((1 + 0$(touch asked seven)))",
    "echo ${X:-`touch asked eight`}",
    "cat <<EOF\n`touch asked nine`\nEOF",
    "T=touch; $T asked ten",
    "time { touch asked eleven; }",
    "A=($(touch asked twelve))",
    "touch -a asked thirteen",
]


def test_command_rules(machine, model, host):
    limits = {"deny": "Bash(git tag), Bash(rm)", "ask": "Bash(touch asked), Bash(mkdir -p)"}
    generate(
        machine,
        wide=definition(tools="Bash", shell="writable", **limits),
        narrow=definition(tools="Bash(git diff *)", shell="writable"),
    )
    fill(machine)
    OpenCode.configure(machine)
    # OpenCode misreads the quote in this path, and asks about an outside folder.
    here = shlex.quote(str(machine.project)) if host is Claude else "."
    beside = [f"cd {here} && git diff | tail -1", "git diff | head -n 1"]
    more = ["git diff | head a.txt", "cd src && git diff"]
    session = Session(
        model,
        main=[host.agent("wide", "wide"), host.agent("narrow", "narrow")],
        wide=[host.bash(line) for line in [*EVERYDAY, *DENIED, *ASKED]],
        narrow=[host.bash(line) for line in beside + more],
    )
    host.run(machine, "main")

    results = dict(zip([*EVERYDAY, *DENIED, *ASKED], session.results("wide"), strict=True))
    assert [line for line, output in EVERYDAY.items() if output not in results[line]] == []
    assert [line for line in DENIED if "`deny: Bash(" not in results[line]] == []
    assert not machine.run("git", "tag").stdout
    assert machine.run("git", "status", "--short").stdout == " M b.txt\n"
    assert not (machine.project / "made").exists()
    assert all(host.unanswered in results[line] for line in ASKED[:2])

    last, first, with_file, elsewhere = session.results("narrow")
    assert last.startswith("+beta, edited") and first.startswith("diff --git a/b.txt b/b.txt")
    assert "`head a.txt` is not granted" in with_file
    assert "`cd src` is not granted" in elsewhere


def test_claude_code_holds_a_denial_of_part_of_an_mcp_name(machine, model, cli):
    servers = {"notes": {"command": "python3", "args": [mcp_server.__file__]}}
    machine.write({"mcp.json": json.dumps({"mcpServers": servers})})
    forms = {"server": "mcp__not*", "tool": "mcp__notes__ad*", "other": "mcp__notes__del*"}
    agents = {name: definition(tools="all", deny=form) for name, form in forms.items()}
    generate(machine, granted=definition(tools="Read, mcp__notes__ad*"), **agents)
    by_hand = markdown("name: hand", "description: d", "disallowedTools: mcp__notes__ad*")
    machine.write({".claude/agents/hand.md": by_hand})
    jobs = {name: [Call("mcp__notes__add", {})] for name in (*forms, "granted", "hand")}
    session = Session(model, main=[Claude.agent(name, name) for name in jobs], **jobs)
    options = ("--mcp-config", "mcp.json", "--allowedTools", "mcp__notes")
    machine.claude("job:main.", *options, env={"ENABLE_TOOL_SEARCH": "false"})

    refused = [name for name in jobs if "does not have mcp__" in session.results(name)[0]]
    assert refused == ["server", "tool"]
    assert "mcp__notes__add" in session.last("hand").tools - session.last("granted").tools
    printed = cli("validate")[1]
    assert "hand.md:4: error lost-denial" in printed
    assert "mcp__notes__ad* grants nothing there" in printed
    rows = json.loads(cli("audit", "--json")[1])["agents"]
    mcp = {row["agent"]: row["abilities"]["mcp"] for row in rows if row["host"] == "claude"}
    assert (mcp["tool"]["enforced_by"], mcp["hand"]["access"]) == ("guard", "yes")
