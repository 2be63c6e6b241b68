"""Unresolved merge conflicts are errors; Markdown that resembles one is not."""

import json

import pytest

from agentgen import markers
from harness import samples
from harness.agents import definition
from harness.machine import read_tree

CONFLICT = "<<<<<<< HEAD\nBe brief.\n=======\nBe thorough.\n>>>>>>> topic\n"
SOURCE = "agents/base-a.md"


def list_errors(cli, *arguments):
    findings = json.loads(cli(*arguments)[1])["findings"]
    return [(f["path"], f["line"]) for f in findings if f["code"] == "conflict-marker"]


def list_validation_errors(cli):
    return list_errors(cli, "validate", "--format", "json")


@pytest.mark.parametrize(
    ("body", "line"),
    [
        (CONFLICT, 5),
        (CONFLICT.replace("\n", "\r\n"), 5),
        ("Text.\n>>>>>>> topic\n", 6),
        ("<<<<<<<<<< HEAD\na\n==========\nb\n>>>>>>>>>> topic\n", 5),
        (f"```\ncode\n```\n{CONFLICT}", 8),
        (f"```\nunclosed\n{CONFLICT}", 7),
        (f"```inline``` code\n{CONFLICT}```\ncode\n```\n", 6),
    ],
)
def test_conflict_in_definition_is_an_error(machine, cli, body, line):
    machine.write({SOURCE: definition(body=body)})
    expected = read_tree(machine.project)
    assert list_validation_errors(cli) == list_errors(cli, "audit", "--json") == [(SOURCE, line)]
    for command in ("validate", "generate", "check", "audit"):
        code, output = cli(command)
        assert code == 1 and output.startswith(f"{SOURCE}:{line}: error conflict-marker: ")
    assert read_tree(machine.project) == expected


@pytest.mark.parametrize(
    "body",
    [
        "Merging\n=======\nResolve it.\n",
        f"Resolve these:\n```diff\n{CONFLICT}```\n",
        f"~~~\n```\n{CONFLICT}~~~\n",
        f"````\n```\n{CONFLICT}```\n````\n",
        f"1. ```\n{CONFLICT}   ```\n",
        "Look for `<<<<<<< HEAD`.\n\n    <<<<<<< HEAD\n\n>>>>>>>>>>>>>>>>\n",
    ],
)
def test_heading_or_quoted_marker_is_not_an_error(machine, cli, body):
    machine.write({SOURCE: definition(body=body)})
    assert [cli("generate")[0], cli("validate", "--strict")[0], cli("audit")[0]] == [0, 0, 0]


def test_git_conflict_inside_code_fence_is_an_error(machine, cli):
    def commit_command(command):
        machine.write({SOURCE: definition(body=f"Run:\n```\n{command}\n```\n")})
        machine.commit()

    commit_command("make")
    machine.run("git", "switch", "-c", "topic", check=True)
    commit_command("make test")
    machine.run("git", "switch", "main", check=True)
    commit_command("make check")
    assert machine.run("git", "merge", "topic").returncode == 1
    assert list_validation_errors(cli) == [(SOURCE, 7)]


def test_conflict_in_included_file_is_an_error(machine, cli):
    template = definition("template: true", body='{% include "rules.md" %}')
    machine.write({SOURCE: template, "rules.md": CONFLICT})
    assert list_validation_errors(cli) == [(SOURCE, 6)]


@pytest.mark.parametrize(
    "path",
    [
        ".claude/agents/qa.md",
        ".claude/agentgen/hook.sh",
        ".claude/rules/agentgen.md",
        ".opencode/plugins/agentgen-guard.js",
        ".github/agentgen/hooks.json",
        ".agentgen/policy/claude/qa.json",
    ],
)
def test_conflict_in_generated_file_is_an_error_until_regenerated(machine, cli, path):
    cli("init", "--host", "claude,opencode,copilot")
    text = machine.read(path)
    machine.write({path: text + CONFLICT})
    line = text.count("\n") + 1
    assert list_validation_errors(cli) == [(path, line)]
    assert cli("audit") == (
        1,
        f"{path}:{line}: error conflict-marker: unresolved merge conflict in a generated file; "
        "resolve the definitions, then run `agentgen generate --force`\n",
    )
    assert [cli("generate", "--force")[0], cli("validate")[0], cli("audit")[0]] == [0, 0, 0]


def test_conflict_generated_by_earlier_release_is_an_error(machine, cli):
    cli("init")
    path = ".claude/agents/qa.md"
    machine.write({path: markers.seal(path, markers.unsealed(machine.read(path)) + CONFLICT)})
    assert [error_path for error_path, _ in list_validation_errors(cli)] == [path]


def test_conflict_in_hand_written_agent_is_reported_and_not_imported(machine, cli):
    path = ".claude/agents/a.md"
    machine.write({path: samples.claude("tools: Read") + CONFLICT})
    assert list_validation_errors(cli) == [(path, 7)]
    assert "unresolved merge conflict" in cli("audit")[1]
    assert (cli("import")[0], list(read_tree(machine.project))) == (1, [path])
