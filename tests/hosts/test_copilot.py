"""Copilot's files: what is written, what is left alone, and how the real host reads them."""

import json
import re
import shutil

import pytest

from agentgen import discover
from agentgen.hosts import copilot
from agentgen.hosts.copilot import tool_names
from agentgen.model.reading import Context
from agentgen.runtime.hosts.copilot.pool.log import call_in
from guard.support import Copilot, Session
from harness.agents import definition, fields_of, markdown
from harness.machine import REPO, read_tree, write_tree

SETTINGS = ".github/copilot/settings.json"
NODE = shutil.which("node")
ONLY = {"agentgen.toml": 'hosts = ["copilot"]\n'}
ABOUT = "description: Use in tests."
# The host offers these to every model, offline too.
SEEN = {"Read", "Glob", "Grep", "Edit", "Write", "Bash", "Agent"}


def offered(machine, model, names):
    """The tools that each agent gets, as a definition names them. It runs 32 at most at once."""
    starts = [Copilot.agent(name, str(n)) for n, name in enumerate(names)]
    Session(model, main=[starts[n : n + 25] for n in range(0, len(starts), 25)])
    Copilot.run(machine, "main", check=True)
    found = {}
    for request in model.requests:
        if job := re.search(r"job:(\d+)\.", request.prompt):
            found[names[int(job[1])]] = {call_in({"toolName": name})[0] for name in request.tools}
    return found


def test_the_reader_agrees_with_the_host(machine, model):
    # Some names are for other models or systems, or need the network.
    elsewhere = ("rg", "apply_patch", "powershell")
    known = [name for name, tools in tool_names.MEANINGS.items() if SEEN & set(tools)]
    lists = [f"[{name}]" for name in known if name not in elsewhere]
    lists += ["[db/execute]", "[edit/editFiles]", "[execute/*]", "Read, Bash(ls *)", "['*']", "[]"]
    files = {f"t{n}.agent.md": markdown(ABOUT, f"tools: {one}") for n, one in enumerate(lists)}
    files |= {
        "team/plain.md": markdown(ABOUT, "tools: read", "disallowedTools: read"),
        "named.agent.md": markdown("name: Some One", ABOUT, "tool: read"),
        "windows.agent.md": "\ufeff" + markdown(ABOUT, "tools: read").replace("\n", "\r\n"),
        "blank.agent.md": "\n" + markdown(ABOUT),
        "colon.agent.md": markdown("description: Use when: always"),
        "twice.agent.md": markdown(ABOUT, "tools: read", "tools: edit"),
        "map.agent.md": markdown(ABOUT, "tools: {read: true}"),
        "null.agent.md": markdown(ABOUT, "tools:"),
        "server.agent.md": markdown(ABOUT, "mcp-servers: {s: {command: x, args: []}}"),
        "value.agent.md": markdown(ABOUT, "user-invocable: maybe"),
        "silent.agent.md": markdown("tools: read"),
    }
    write_tree(machine.project / ".github/agents", files)
    entries = discover.in_project(str(machine.project)).entries
    readings = [discover.read(entry, Context()) for entry in entries]
    expected = {one.name: set(filter(one.grants.has, SEEN)) for one in readings if one.grants}
    listed = machine.copilot("x", "--agent", ":list").stderr.partition("available: ")[2]

    assert sorted(listed.strip().split(", ")) == sorted(expected)
    assert len(expected) == len(files) - 8
    assert {k: v & SEEN for k, v in offered(machine, model, list(expected)).items()} == expected


def test_an_mcp_tool_does_not_bring_the_hosts_own_tool_of_that_name(machine, model):
    script = (REPO / "tests/harness/mcp_server.py").read_text().replace('"add"', '"execute"')
    servers = {"mcpServers": {"db": {"command": "python3", "args": ["-c", script]}}}
    write_tree(machine.home, {".copilot/mcp-config.json": json.dumps(servers)})
    machine.write({**ONLY, "agents/base-one.md": definition(tools="mcp__db__execute")})
    machine.write({"agents/base-whole.md": definition(tools="mcp__db")})
    machine.write({"agents/base-less.md": definition("deny: mcp__db__execute", tools="mcp__db")})
    machine.agentgen("generate", check=True)
    assert offered(machine, model, ["one", "whole", "less"]) == {
        "one": {"db-execute"},
        "whole": {"db-execute"},
        "less": set(),
    }


def test_a_project_without_this_host_leaves_its_folder_alone(machine, cli):
    theirs = {
        ".github/agents/reviewer.agent.md": markdown(ABOUT).encode(),
        ".github/agents/broken.agent.md": b"No frontmatter.\n",
        SETTINGS: b"// not plain JSON\n{}",
    }
    machine.write(theirs)
    for command in ("init", "validate", "import", "generate", "check"):
        code, printed = cli(command)
        assert (code, ".github" in printed) == (0, False), printed
    made = read_tree(machine.project)
    assert {path: text for path, text in made.items() if "github" in path} == theirs
    _, printed = cli("audit")
    assert re.search(r"reviewer +copilot +yes +yes +yes", printed)
    assert "VS Code and Cursor" in printed


@pytest.mark.parametrize(
    "before",
    [
        '{\r\n\t"model": "gpt-5.4",\r\n\t"enabledPlugins": {\r\n\t\t"a@b": true\r\n\t}\r\n}\r\n',
        None,
    ],
)
def test_the_users_settings_come_back_as_they_were(machine, cli, before):
    theirs = {SETTINGS: before.encode()} if before else {}
    machine.write(theirs)
    assert cli("init", "--host", "copilot")[0] == 0
    assert json.loads(machine.read(SETTINGS))["enabledPlugins"]["guarded@agentgen-project"]
    assert cli("remove")[0] == 0
    assert read_tree(machine.project) == theirs


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        ("// mine\n{}", "bad-syntax"),
        ("\ufeff{}", "bad-syntax"),
        ("[]", "bad-value"),
        ('{"enabledPlugins": 1}', "bad-value"),
    ],
)
def test_settings_that_cannot_be_edited_stop_the_run(machine, cli, text, finding):
    machine.write({**ONLY, SETTINGS: text, "agents/base-qa.md": definition(tools="Bash")})
    code, printed = cli("generate")
    assert (code, f"{SETTINGS}:1: error {finding}" in printed) == (1, True)
    assert machine.read(SETTINGS) == text and not (machine.project / ".github/agents").exists()


def test_a_plain_md_of_the_same_name_is_a_conflict(machine, cli):
    machine.write(
        {**ONLY, ".github/agents/a.md": markdown(ABOUT), "agents/base-a.md": definition()}
    )
    assert ".github/agents/a.md:1: error conflict" in cli("generate")[1]


def test_import_takes_vs_codes_names_and_the_limits_that_the_host_ignored(machine, cli):
    tools = "tools: [codebase, edit/editFiles, runCommands, db/execute, problems, read/problems]"
    original = markdown(ABOUT, tools, "disallowedTools: Bash", "model: gpt-5.4", "target: vscode")
    machine.write({**ONLY, ".github/agents/old.md": original})
    _, printed = cli("validate")
    assert "grants nothing for problems, read/problems" in printed
    assert "also takes db/execute for its own tool, and adds Bash" in printed
    assert "error ignored-restriction" in printed

    assert (cli("import")[0], cli("generate")[0]) == (0, 0)
    assert sorted(path.name for path in machine.project.glob(".github/agents/*")) == [
        "old.agent.md"
    ]
    fields = fields_of(machine.read(".github/agents/old.agent.md"))
    assert fields["tools"] == ["search", "edit", "db-execute"]
    assert (fields["model"], fields["target"]) == ("gpt-5.4", "vscode")


def test_only_a_model_in_the_hosts_own_spelling_is_passed_on():
    own = ["gpt-5.4", "gpt-5-mini", "claude-opus-4.8", "claude-sonnet-5", "kimi-k3"]
    others = ["opus", "inherit", "claude-opus-4-6", "openai/gpt-5.4"]
    assert list(filter(copilot.own_model, own + others)) == own


@pytest.mark.parametrize(
    ("tools", "deny", "plain", "twin"),
    [
        ("Read, Edit", "Write", ["read"], ["read", "edit"]),
        ("mcp__db, mcp__web__get", "mcp__db__drop*", ["web/get"], ["db/*", "web/get"]),
        ("mcp__db__*, WebSearch", "mcp__db__drop", ["web_search"], ["db/*", "web_search"]),
    ],
)
def test_a_name_that_would_give_a_denied_tool_needs_the_guard(
    machine, cli, tools, deny, plain, twin
):
    machine.write({**ONLY, "agents/base-a.md": definition(f"deny: {deny}", tools=tools)})
    assert cli("generate")[0] == 0
    assert fields_of(machine.read(".github/agents/a.agent.md"))["tools"] == plain
    assert fields_of(machine.read(".github/agentgen/agents/a.agent.md"))["tools"] == twin


def test_prettier_skips_our_files_and_still_checks_the_workflows(machine, cli):
    scripts = {"scripts": {"lint": "prettier --ignore-path .gitignore -c ."}}
    theirs = {
        "package.json": json.dumps(scripts, indent=2) + "\n",
        ".gitignore": "",
        ".github/workflows/ci.yml": "name:    untidy\n",
    }
    machine.write(theirs)
    assert cli("init", "--host", "copilot")[0] == 0
    assert cli("check")[0] == 0
    prettier = REPO / ".cache/linters/node_modules/.bin/prettier"
    done = machine.run(NODE, prettier, "--ignore-path", ".gitignore", "-l", ".")
    assert done.stdout.split() == [".github/workflows/ci.yml"]
    assert cli("remove")[0] == 0
    assert sorted(read_tree(machine.project)) == sorted(theirs)


def test_choosing_it_later_keeps_the_other_hosts(machine, cli):
    cli("init")
    code, printed = cli("init", "--host", "copilot")
    assert (code, "Keeping claude and opencode." in printed) == (0, True)
    assert len(list(machine.project.glob(".*/agents/qa*"))) == 3


def test_remove_says_what_a_kept_agent_can_do_here(machine, cli):
    cli("init", "--host", "copilot", "--host", "claude")
    path = ".github/agents/qa.agent.md"
    machine.write({path: machine.read(path) + "Mine.\n"})
    code, printed = cli("remove")
    assert (code, "works on with the tools in its file" in printed) == (1, True)
    assert "refused every tool" not in printed and "hooks" not in fields_of(machine.read(path))


def test_audit_credits_the_guard_with_a_denial_beside_all_tools(machine, cli):
    machine.write({**ONLY, "agents/base-most.md": definition("deny: Bash", tools="all")})
    cli("generate")
    expected = "most (copilot), shell: denied [enforced by the guard if Copilot CLI runs hooks]"
    assert expected in cli("audit")[1]
    machine.write({".github/copilot/settings.local.json": '{"disableAllHooks": true}'})
    assert "no (not enforced)" in cli("audit")[1]


def test_a_grant_of_one_of_the_hosts_own_agents_is_said_to_be_refused(machine, cli):
    machine.write({**ONLY, "agents/base-a.md": definition(tools="Agent(Explore), Agent(qa)")})
    assert re.findall(r"so (\S+) is refused there", cli("validate", "--notes")[1]) == [
        "Agent(Explore)"
    ]
    machine.write({"agents/base-b.md": definition(tools="Agent(explore)")})
    cli("generate")
    rows = json.loads(cli("audit", "--json")[1])["agents"]
    some, none = (row["abilities"]["starts_agents"] for row in rows)
    assert (some["access"], none["access"]) == ("limited", "no")
    assert some["why"].endswith("so Agent(Explore) is refused")
