import json
import random

import pytest

from agentgen import schemas
from harness import samples
from harness.agents import definition, markdown
from harness.machine import write_tree

TYPO = samples.claude("tools: Read, Gerp")
BROKEN = samples.claude("allowed-tools: Read", "tools: Read")


def codes(cli, *args):
    findings = json.loads(cli("validate", "--format", "json", *args)[1])["findings"]
    return [(f["path"], f["code"]) for f in findings if f["severity"] != "note"]


def test_what_init_writes_has_no_findings(cli):
    cli("init")
    assert cli("validate", "--strict") == (0, "18 files: no findings.\n")


def test_a_warning_fails_only_when_strict(machine, cli):
    machine.write({".claude/agents/any-file-name.md": TYPO})
    assert cli("validate") == (
        0,
        ".claude/agents/any-file-name.md:4: warning unknown-tool: Claude Code drops this name "
        'without a word: no tool is named "Gerp"; did you mean "Grep"?\n'
        "1 file: 0 errors, 1 warning, 0 notes.\n",
    )
    assert cli("validate", "--strict")[0] == 1


def test_json_and_github_formats(machine, cli):
    machine.write({".claude/agents/a,b.md": BROKEN, "agents/base-x.md": "Prompt.\n"})
    code, printed = cli("validate", "--format", "json")
    first = json.loads(printed)["findings"][0]
    assert (code, set(first)) == (1, {"path", "line", "code", "severity", "message"})
    annotations = cli("validate", "--format", "github")[1].splitlines()
    assert annotations[0] == (
        f"::error file=.claude/agents/a%2Cb.md,line=4,title=ignored-restriction::{first['message']}"
    )
    assert len(annotations) == 2


def test_settings_add_tools_and_ignore_codes_by_path(machine, cli):
    machine.write(
        {
            ".claude/agents/a.md": TYPO.replace("NAME", "a"),
            ".claude/agents/old/b.md": BROKEN.replace("NAME", "b"),
            ".claude/agents/c.md": BROKEN,
            "agentgen.toml": '[validate]\ntools = ["Gerp"]\n'
            'ignore = { ".claude/agents/old" = ["ignored-restriction"] }\n',
        }
    )
    assert codes(cli) == [(".claude/agents/c.md", "ignored-restriction")]


def test_a_given_path_is_judged_alone_but_clashes_with_its_neighbours(machine, cli):
    machine.write({".claude/agents/a.md": TYPO, ".claude/agents/team/b.md": BROKEN})
    assert {code for _, code in codes(cli, ".claude/agents/a.md")} == {
        "duplicate-name",
        "unknown-tool",
    }
    assert cli("validate", "nowhere.md") == (2, "agentgen: nowhere.md does not exist\n")


def test_a_file_anywhere_is_judged_for_the_host_that_its_keys_suggest(machine, cli):
    files = {"a.md": samples.opencode("mode: all", "color: red"), "b.md": TYPO, "README.md": "Hi"}
    write_tree(machine.home / "x", files)
    assert [code for _, code in codes(cli, machine.home / "x")] == ["bad-value", "unknown-tool"]


def test_opencode_json_is_judged_with_the_agents_that_it_affects(machine, cli):
    machine.write(
        {
            "opencode.jsonc": """{ // Ours.
                "permission": {"bash": {"rm *": "deny"}},
                "agent": {
                    "plan": {"model": "a/b"},
                    "a": {"description": "http://a",
                          "model": "opus",},
                }}""",
            ".opencode/agents/a.md": samples.opencode("permission: {bash: allow}"),
        }
    )
    assert codes(cli) == [
        (".opencode/agents/a.md", "merged-agent"),
        (".opencode/agents/a.md", "overrides-user"),
        ("opencode.jsonc", "merged-agent"),
        ("opencode.jsonc", "bad-model"),
    ]
    assert "opencode.jsonc:6: error bad-model" in cli("validate")[1]


def test_opencode_jsons_own_rules_are_judged(machine, cli):
    machine.write({"opencode.json": '{"permission": {"edit": "nope"},\n"permissions": []}'})
    assert [code for _, code in codes(cli)] == ["bad-value", "one-version"]


def test_a_rule_in_opencode_json_is_reported_on_its_own_line(machine, cli):
    rules = [{"action": key, "resource": "*", "effect": "deny"} for key in ("edit", "bash")]
    agent = {"description": 'The agents\' "bash".', "permissions": rules}
    old = {"description": "d", "permission": {"edit": "deny"}}
    text = json.dumps({"agents": {"a": agent, "b": old}}, indent=1)
    machine.write({"opencode.json": text})
    printed = cli("validate")[1]
    assert "opencode.json:5: warning one-version: OpenCode 1 refuses to start" in printed
    assert "opencode.json:11: error lost-denial: OpenCode 2 has no permission `bash`" in printed
    assert "opencode.json:20: error ignored-restriction: under `agents`, neither" in printed


def test_notes_are_counted_and_shown_on_request(machine, cli):
    machine.write({".claude/agents/a.md": samples.claude("tools: Read", "author: me")})
    assert cli("validate") == (0, "1 file: 0 errors, 0 warnings, 1 note (--notes shows them).\n")
    assert ".claude/agents/a.md:5: note extra-key" in cli("validate", "--notes")[1]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("claude: {see_also: {hooks: [x]}}", "bad-hook"),
        ("opencode: {request: {}}", "unknown-key"),
        ("deny: Bash(git)\nask: Bash(git push *)", "granted-and-denied"),
    ],
)
def test_a_definition_that_would_not_work_as_written(machine, cli, line, code):
    machine.write({"agents/base-a.md": definition(line)})
    assert codes(cli) == [("agents/base-a.md", code)]


def test_a_definition_is_held_to_its_own_words(machine, cli):
    machine.write(
        {
            "agents/base-a.md": markdown("description: A read-only scout.", "tools: Edit"),
            "agents/base-b.md": definition(body="Run `git diff` first.\n"),
        }
    )
    assert [code for _, code in codes(cli)] == ["read-only-writes", "prompt-needs-shell"]


def test_a_misspelt_folder_of_definitions_is_no_clean_result(machine, cli):
    machine.write({"agentgen.toml": 'definitions = "Roles"\n', "roles/base-qa.md": ""})
    code, printed = cli("validate")
    assert code == 1 and "Roles/ does not exist" in printed


def test_a_task_file_is_judged_when_named(machine, cli):
    machine.write({"tasks.md": "### a\n- depends: b\n- prompt: Go.\n"})
    assert codes(cli, "tasks.md") == [("tasks.md", "bad-task")]


@pytest.mark.parametrize("name", schemas.NAMES)
def test_schema_prints_each_schema(cli, name):
    assert json.loads(cli("schema", name)[1]) == json.loads(cli("schema")[1])[name]


def test_no_mangled_file_gives_a_traceback(machine, cli):
    rng = random.Random(4)
    values = [
        "",
        "1",
        "[]",
        "{}",
        "[[1]]",
        "{a: [1]}",
        "{a: {b: {c: 1}}}",
        "[{a: 1}]",
        "true",
        "x(",
    ]
    for folder, name in [(".claude/agents", "claude"), (".opencode/agents", "opencode")]:
        for number in range(250):
            keys = rng.sample([*schemas.keys(name), "permissions", "allowed-tools"], 3)
            fields = {"name": f"{name}{number}", "description": "d"}
            fields |= {key: rng.choice(values) for key in keys}
            lines = (f"{key}: {value}" for key, value in fields.items())
            machine.write({f"{folder}/{number}.md": markdown(*lines)})
    assert [cli(command)[0] for command in ("validate", "audit", "import")] == [1, 0, 1]
    code, printed = cli("generate")
    assert code == 0, [line for line in printed.splitlines() if " error " in line]
    keys = [*schemas.keys("definition"), "claude: {memory", "claude: {model", "opencode: {model"]
    for number in range(250):
        lines = [f"{k}: {rng.choice(values)}{'}' * ('{' in k)}" for k in rng.sample(keys, 1)]
        machine.write({f"agents/base-{number}.md": markdown("extends: qa", *lines)})
    assert cli("validate")[0] == 1
