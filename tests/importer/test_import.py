import json
import os
import random

import pytest

from agentgen import discover, project
from agentgen.hosts.opencode import last_match
from agentgen.hosts.opencode.convert import convert
from agentgen.runtime.guard import paths
from agentgen.runtime.hosts.claude.agents import listed_in
from harness import samples
from harness.agents import body_of, definition, fields_of, markdown, opencode_agents, start_each
from harness.machine import read_tree

PROMPT = "\n  Indented {{ x }} {% y %}\n\n---\nEnd.  \n"


def claude(*lines, **options):
    return {".claude/agents/a.md": markdown("name: a", "description: d", *lines, **options)}


def opencode(*lines, **options):
    return {".opencode/agents/a.md": markdown("description: d", *lines, **options)}


def limits(machine, name="a"):
    fields = fields_of(machine.read(f"agents/base-{name}.md"))
    keys = (key for key in ("tools", "ask", "deny", "shell") if key in fields)
    return {k: fields[k] if isinstance(fields[k], str) else ", ".join(fields[k]) for k in keys}


@pytest.mark.parametrize(
    ("files", "expected", "said"),
    [
        (claude(), {"tools": "all"}, "`tools: all`"),
        (claude("tools: Read, Bash"), {"tools": "Read, Bash", "shell": "writable"}, "writable"),
        (claude("tools: Task, MultiEdit"), {"tools": "Agent"}, "MultiEdit"),
        (claude("tools: all"), {"tools": ""}, "grants nothing"),
        (claude("allowed-tools: Read"), {"tools": "Read"}, "ignored `allowed-tools`"),
        (claude("tools: Edit(src/**)"), {"tools": "Edit(src/**)"}, "from now on it holds"),
        (claude("tools: Read", "memory: user"), {"tools": "Read, Edit, Write"}, "`memory`"),
        (claude("disallowedTools: Bash(rm:*)"), {"tools": "all", "deny": "Bash"}, "stays denied"),
        (
            claude("disallowedTools: webfetch"),
            {"tools": "all", "deny": "WebFetch"},
            "denied nothing",
        ),
        (
            opencode("tools: {write: false, github_*: false}"),
            {"tools": "all", "deny": "Edit, Write, mcp__github", "shell": "writable"},
            "writable",
        ),
        (
            opencode("mode: subagent", "permissions: {bash: deny}"),
            {"tools": "all", "deny": "Bash, Agent"},
            "ignored rules under `permissions`",
        ),
        (
            opencode('permission: {bash: {"*": ask, "ls *": allow, "rm *": deny}}'),
            {"tools": "all, Bash(ls *)", "ask": "Bash", "deny": "Bash(rm *)"},
            "",
        ),
        (
            opencode('permission: {"*": deny, read: allow, edit: {"docs/*": allow}, db_get: ask}'),
            {"tools": "Read, Edit(docs/**)", "ask": "mcp__db__get"},
            "",
        ),
        (
            opencode('permission: {"*": deny, read: {"*": allow, "*.e*": deny, "*.ex": allow}}'),
            {"tools": "Read(*.ex), Read", "deny": "Read(*.e*)"},
            "no longer makes an exception",
        ),
        (
            claude("tools: Read, Bash(git show:*, git blame:*)"),
            {"tools": "Read, Bash(git show:*), Bash(git blame:*)", "shell": "writable"},
            "from now on it holds",
        ),
        (claude("tools: Edit(a/**, b/**)"), {"tools": "Edit(a/**), Edit(b/**)"}, ""),
        (claude("tools: Read, WebFetch(domain:a.org)"), {"tools": "Read"}, "cannot be enforced"),
        (claude("tools: Read, Bash(git:status)"), {"tools": "Read"}, "cannot be enforced"),
        (claude("tools: Read, Edit", "allowed-tools: Read"), {"tools": "Read"}, ""),
        (claude("tools: Read, Edit, Bash", "readonly: true"), {"tools": "Read"}, ""),
        (claude("tools: Read, Edit", "readonly: false"), {"tools": "Read, Edit"}, ""),
        (claude("permissions: [read, grep]"), {"tools": "Read, Grep"}, "ignored `permissions`"),
        (
            claude("permissions: {deny: [Bash(rm:*)], ask: [WebFetch]}"),
            {"tools": "all", "ask": "WebFetch", "deny": "Bash(rm:*)"},
            "",
        ),
        (claude("permission: {edit: deny}", "tools: Read, Write"), {"tools": "Read"}, ""),
        (claude("tools: Read, Edit", "permissions: {level: 2}"), {"tools": "Read"}, "unclear"),
        (claude("tools: Read, Edit", "disallowedTools: {Edit: true}"), {"tools": "Read"}, ""),
        (
            opencode('permission: {bash: {"rm *": deny, "*": allow}}'),
            {"tools": "all", "deny": "Bash(rm *)"},
            "from now on it holds",
        ),
        (opencode('permission: {bash: deny, "*": allow}'), {"tools": "all", "deny": "Bash"}, ""),
        (
            opencode('permission: {read: allow, "*": deny, grep: allow}'),
            {"tools": "Grep"},
            "`read: allow`, which the later `*: deny` overruled",
        ),
        (
            opencode('permission: {bash: {"rm *, mv *": deny, "curl * | sh": deny, "*>*": ask}}'),
            {"tools": "all", "ask": "Bash(> *)", "deny": "Bash(rm *), Bash(mv *), Bash(sh)"},
            "",
        ),
        (opencode("tools: {read: true, grep: true}"), {"tools": "Read, Grep"}, "they are off"),
        (opencode("tools: {Read: true, write: false}"), {"tools": "Read"}, ""),
        (opencode("tools: {edit: true}"), {"tools": "Read, Edit, Write"}, ""),
        (opencode("tools: {db_*: true}"), {"tools": "all"}, ""),
        (
            opencode("tools: {read: true}", 'permission: {"*": ask}'),
            {"tools": "", "ask": "Read"},
            "",
        ),
        (
            opencode("tools: {read: true, edit: false, write: true}"),
            {"tools": "Read"},
            "contradicts",
        ),
        (
            opencode("permission: {bash: deny, edit: allow, write: deny}"),
            {"tools": "all", "deny": "Edit, Write, Bash"},
            "contradicts",
        ),
        (
            opencode("tools: Read, Bash(ls *)"),
            {"tools": "Read, Bash(ls *)", "shell": "writable"},
            "",
        ),
        (
            opencode(samples.listed("* deny", "read allow", "shell ask ls *", "subagent allow qa")),
            {"tools": "Read, Agent(qa)", "ask": "Bash(ls *)", "shell": "writable"},
            "",
        ),
        (
            opencode(samples.listed("bash deny"), "permission: {webfetch: deny}"),
            {"tools": "all", "deny": "WebFetch, Bash"},
            "as rules for `shell`",
        ),
        (
            opencode(
                "tools: {read: true, bash: true}", 'permissions: {bash: {ls: allow, "*": deny}}'
            ),
            {"tools": "Read, Bash(ls)", "shell": "writable"},
            "",
        ),
        (opencode(samples.listed("ｓｈｅｌｌ deny")), {"tools": "all", "deny": "Bash"}, ""),
        (opencode('permission: {" bash ": deny}'), {"tools": "all", "deny": "Bash"}, ""),
        (
            {".opencode/agents/a.md": "---\rdescription: d\rtools: {read: true}\r---\rLook.\r"},
            {"tools": "Read"},
            "",
        ),
        (
            opencode(
                "tools: {read: true, edit: true}",
                'permissions: {edit: {"*.md": allow, "*.key": deny}}',
            ),
            {"tools": "Read, Edit(*.md)", "ask": "Edit, Write", "deny": "Edit(*.key)"},
            "beyond the listed patterns",
        ),
        (
            opencode(samples.listed("shell allow ls")),
            {"tools": "all, Bash(ls)", "ask": "Bash"},
            "beyond the listed patterns",
        ),
        (
            opencode('permission: {bash: {"git *": deny, "git log": allow}}'),
            {"tools": "all", "deny": "Bash(git *)"},
            "no longer makes an exception",
        ),
        (opencode("permissions: [read]"), {"tools": "Read"}, ""),
        (opencode("permissions: [{tool: edit}]"), {"tools": "Read, Grep, Glob"}, "unclear"),
        (opencode("tools: Read, Grep"), {"tools": "Read, Grep"}, "stopped OpenCode"),
        (opencode("permission:\n  *: deny\n  grep: allow"), {"tools": "Grep"}, ""),
        (
            claude("tools: Read, Edit, SendMessage") | opencode("permission: {edit: deny}"),
            {"tools": "Read, SendMessage"},
            "Edit, which only .claude/agents/a.md granted",
        ),
        (
            claude("tools: Edit, Bash(ls *)") | opencode("permission: {bash: ask}"),
            {"tools": "Edit", "ask": "Bash(ls *)"},
            "which only",
        ),
    ],
)
def test_limits_are_carried_or_the_change_is_named(machine, cli, files, expected, said):
    machine.write(files)
    code, printed = cli("import")
    assert (code, limits(machine)) == (0, expected)
    assert said in printed
    assert cli("generate")[0] == 0


def test_the_prompt_fields_and_comments_are_kept(machine, cli):
    about = 'Use when: x. Examples:\n\n<example>\nContext: a #1\nuser: "b"\n</example>'
    head = (
        "# Owned by ops.",
        "name: a",
        f"description: {about}",
        "tools: Read # Only.",
        "x-team: 7",
    )
    text = "<!-- Licence. -->\n" + markdown(*head, "color: grey", "maxTurns: 3", body=PROMPT)
    machine.write({".claude/agents/team/other-name.md": text.replace("\n", "\r\n")})
    assert cli("import", ".claude/agents/team/other-name.md")[0] == 0
    source = machine.read("agents/team/base-a.md")
    assert source.startswith(
        "---\n# Licence.\n# Owned by ops.\n# Only.\n# Not carried over: `color"
    )

    assert cli("generate")[0] == 0
    generated = machine.read(".claude/agents/team/a.md")
    expected = {"name": "a", "description": about, "tools": "Read", "x-team": 7, "maxTurns": 3}
    assert (fields_of(generated), body_of(generated)) == (expected, PROMPT)
    assert body_of(machine.read(".opencode/agents/team/a.md")) == PROMPT
    assert not (machine.project / ".claude/agents/team/other-name.md").exists()
    assert cli("import") == (0, "There is nothing new to import.\n")


@pytest.mark.parametrize(
    "files",
    [
        claude("tools: Read", "see_also: {hooks: [x]}"),
        {".claude/agents/a.md": markdown("description: A template.", "tools: Read")},
        {".claude/agents/a.md": "<!-- Off. -->\n" + claude("tools: Read")[".claude/agents/a.md"]},
        {".opencode/agents/a.md": markdown("description: a: b", "<example>", "mode: all")},
        opencode("permissions: [{action: edit, effect: deny}]"),
    ],
)
def test_a_file_that_its_host_skips_is_imported_only_by_name(machine, cli, files):
    machine.write(files)
    [path] = files
    for arguments in ((), (os.path.dirname(path),)):
        code, printed = cli("import", *arguments)
        assert code == 1 and f"run `agentgen import {path}`" in printed
    assert not (machine.project / "agents").exists()
    assert [cli("import", path)[0], cli("generate")[0], cli("validate")[0]] == [0, 0, 0]


def test_a_note_that_recurs_is_printed_once(machine, cli):
    for name in "abc":
        machine.write({f".claude/agents/{name}.md": markdown(f"name: {name}", "description: d")})
    [note] = [line for line in cli("import")[1].splitlines() if " note " in line]
    assert note.startswith(".claude/agents/a.md:1:") and note.endswith("(and 2 more like it)")


def test_opencode_2s_fields_become_those_that_both_versions_read(machine, cli):
    agent = {
        "description": "d",
        "system": "Look.",
        "model": "a/b#high",
        "request": {"body": {"temperature": 0.1, "seed": 1}},
        "permissions": [{"action": "edit", "resource": "*", "effect": "deny"}],
    }
    machine.write({"opencode.json": json.dumps({"agents": {"a": agent}})})
    assert cli("import")[0] == 0
    source = machine.read("agents/base-a.md")
    own = {"mode": "primary", "variant": "high", "temperature": 0.1, "options": {"seed": 1}}
    fields = fields_of(source)
    assert (fields["model"], fields["opencode"], fields["deny"]) == ("a/b", own, "Edit, Write")
    assert body_of(source) == "Look.\n"


def test_audit_says_which_version_a_limit_holds_on(machine, cli):
    machine.write(opencode(samples.listed("shell deny", "edit deny", "subagent deny")))
    [row] = json.loads(cli("audit", "--json")[1])["agents"]
    assert row["abilities"]["shell"]["access"] == "no"
    assert row["problems"] == [
        "this is on OpenCode 2; OpenCode 1 limits `edit`, `bash`, `task` less"
    ]


def test_opencodes_mode_and_model_survive(machine, cli):
    machine.write(
        {
            ".opencode/agent/a.md": markdown("description: d", "mode: primary", "model: openai/x"),
            ".opencode/agent/b.md": markdown("description: d"),
        }
    )
    assert [cli("import")[0], cli("generate")[0]] == [0, 0]
    a, b = (fields_of(machine.read(f".opencode/agents/{name}.md")) for name in "ab")
    assert (a["mode"], a["model"], b["mode"]) == ("primary", "openai/x", "all")
    assert "model" not in fields_of(machine.read(".claude/agents/a.md"))
    assert not (machine.project / ".opencode/agent").exists()


def test_an_agent_in_opencode_json_is_imported_and_the_file_is_untouched(machine, cli):
    agents = {"plan": {"model": "a/b"}, "a": {"prompt": "{file:./p.txt}", "tools": {"bash": False}}}
    machine.write({"opencode.json": json.dumps({"agent": agents}), "p.txt": "From a file.\n"})
    before = read_tree(machine.project)
    assert "delete this agent here" in cli("import")[1]
    assert body_of(machine.read("agents/base-a.md")) == "From a file.\n"
    assert read_tree(machine.project).keys() - before.keys() == {"agents/base-a.md"}
    assert cli("generate")[0] == 0
    assert before.items() <= read_tree(machine.project).items()
    assert cli("import")[1].endswith("There is nothing new to import.\n")


def test_different_agents_of_one_name_are_all_kept(machine, cli):
    twin = claude("tools: Read", body="Two.\n")[".claude/agents/a.md"]
    machine.write(claude("tools: Read", body="One.\n") | opencode(body="Three.\n"))
    machine.write({".claude/agents/b.md": twin})
    code, printed = cli("import")
    assert (code, printed.count("name-clash")) == (1, 3)
    assert cli("generate")[0] == 0
    outputs = [".claude/agents/a.md", ".claude/agents/a-2.md", ".opencode/agents/a.md"]
    assert [body_of(machine.read(path)) for path in outputs] == ["One.\n", "Two.\n", "Three.\n"]


def test_an_existing_definition_is_never_replaced(machine, cli):
    machine.write({"agents/base-a.md": definition(), **claude("tools: Grep", body="Theirs.\n")})
    assert cli("import")[0] == 1
    assert machine.read("agents/base-a.md") == definition()
    assert cli("generate")[0] == 0
    assert body_of(machine.read(".claude/agents/a-2.md")) == "Theirs.\n"


def test_an_edit_after_import_is_not_lost(machine, cli):
    machine.write(claude("tools: Read"))
    cli("import")
    machine.write(claude("tools: Read", body="Edited since.\n"))
    assert cli("generate")[0] == 1
    assert "has changed since it became agents/base-a.md" in cli("import")[1]
    assert body_of(machine.read(".claude/agents/a.md")) == "Edited since.\n"


def test_an_agent_that_opencode_merges_from_two_places_stays_one(machine, model):
    in_json = {"permission": {"edit": "deny", "bash": {"*": "deny", "ls": "ask"}}, "top_p": 0.5}
    machine.write({"opencode.json": json.dumps({"agent": {"a": in_json}})})
    machine.write(opencode("permission: {bash: {pwd: allow, ls: allow}, webfetch: deny}"))
    [*_, entry] = discover.in_project(str(machine.project)).entries
    predicted = last_match.on_version_1(entry.under, fields_of(entry.text))
    real = last_match.of_permission(opencode_agents(machine)["a"]["permission"])
    assert [rule[:3] for rule in predicted] == [rule[:3] for rule in real]

    machine.agentgen("import", check=True)
    machine.agentgen("generate", check=True)
    assert os.listdir(machine.project / "agents") == ["base-a.md"]
    assert "Edit" not in fields_of(machine.read(".claude/agents/a.md"))["tools"]
    assert fields_of(machine.read(".opencode/agents/a.md"))["top_p"] == 0.5


@pytest.mark.parametrize(
    ("files", "absent"),
    [
        (claude("hooks: {PreToolUse: [{hooks: []}]}"), ".opencode/agents/a.md"),
        (claude("permissionMode: plan"), ".opencode/agents/a.md"),
        (claude("isolation: worktree"), ".opencode/agents/a.md"),
        (opencode("permission: {external_directory: deny}"), ".claude/agents/a.md"),
        (opencode("disable: true"), ".claude/agents/a.md"),
        ({".opencode/agents/explore.md": markdown("description: d")}, ".claude/agents/explore.md"),
    ],
)
def test_an_agent_stays_off_a_host_where_it_would_have_more(machine, cli, files, absent):
    machine.write({**files, "agentgen.toml": ""})
    assert [cli("import")[0], cli("generate")[0]] == [0, 0]
    assert not (machine.project / absent).exists()
    assert all((machine.project / path).exists() for path in files)


def test_a_linked_agent_is_taken_over_and_its_target_kept(machine, cli):
    text = claude("tools: Read")[".claude/agents/a.md"]
    machine.write({"shared/a.md": text, ".claude/agents/.keep": ""})
    (machine.project / ".claude/agents/a.md").symlink_to("../../shared/a.md")
    assert [cli(command)[0] for command in ("import", "generate", "check")] == [0, 0, 0]
    assert machine.read("shared/a.md") == text


def test_one_bad_file_does_not_stop_the_rest(machine, cli):
    machine.write(
        {".claude/agents/0.md": "Only prose.\n", ".claude/agents/1.md": b"\xff", **claude()}
    )
    code, printed = cli("import")
    assert code == 1
    assert "1 definition; 2 files left as found." in printed


def test_named_paths_are_read_and_left_in_place(machine, cli):
    machine.write({"vendor/x.md": claude("tools: Read")[".claude/agents/a.md"], **opencode()})
    before = read_tree(machine.project)
    assert cli("import", "vendor", "--dry-run")[1].startswith("would write agents/base-a.md")
    assert read_tree(machine.project) == before
    cli("import", "vendor")
    assert cli("generate")[0] == 0
    assert before.items() <= read_tree(machine.project).items()


def test_no_path_rule_becomes_wider():
    """Whatever order and patterns OpenCode's rules have, the import allows no more than they do."""
    rng = random.Random(7)
    patterns = [
        "*",
        "*.md",
        "a/*",
        "a/*.md",
        "**/b/*",
        "x.md",
        "a/b/x.md",
        "*/x.*",
        "a*",
        "a/*/x.md",
        "a*.md",
        "*b*y",
        "a*/x.md",
    ]
    files = [
        f"{d}{n}" for d in ("", "a/", "b/", "a/b/", "a/c/b/", "c/a/") for n in ("x.md", "y.py")
    ]
    rank = {"allow": 0, "ask": 1, "deny": 2}
    for _ in range(300):
        written = {p: rng.choice(list(rank)) for p in rng.sample(patterns, rng.randint(1, 4))}
        grants = convert(last_match.of_permission({"edit": written})).grants
        for file in files:
            hits = [action for p, action in written.items() if last_match.matches(p, file)]
            ours = {
                (action == "deny", rule.pattern is not None, rank[action])
                for action, rules in zip(rank, (grants.tools, grants.ask, grants.deny), strict=True)
                for rule in rules
                if rule.covers("Edit")
                and (not rule.pattern or paths.matches(rule.pattern, f"/p/{file}", ["/p"], False))
            }
            assert max(ours, default=[2])[-1] >= rank[(["allow"] + hits)[-1]], (written, file)


def test_both_real_hosts_load_all_that_is_imported(machine, model):
    machine.write(samples.tree(".claude/agents", samples.CLAUDE))
    renamed = {f"o-{name}": sample for name, sample in samples.OPENCODE.items()}
    machine.write(samples.tree(".opencode/agents", renamed))
    machine.agentgen("import", *machine.project.glob(".*/agents/*.md"))
    machine.agentgen("generate", check=True)
    names = [agent.name for agent in project.load(str(machine.project)).agents]
    assert len(names) >= len(samples.CLAUDE) + len(renamed) - 12

    # These two have limits that only their own host can hold, so they stay there.
    assert set(names) - opencode_agents(machine).keys() == {"hook", "plan-mode"}
    assert set(ask_host_for_names(machine)) >= set(names)
    assert start_each(machine, model, "claude", names[:20]).keys() == set(names[:20])


def ask_host_for_names(machine):
    refused = machine.run("claude", "-p", "list", "--agent", ":list")
    return listed_in(refused.stdout + refused.stderr)
