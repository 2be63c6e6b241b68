"""`check` reports a hand-written file that a reviewer would take for a generated one."""

import json

import pytest

from harness.agents import markdown


@pytest.mark.parametrize(
    "path",
    [
        ".agentgen/runtime/extra.py",
        ".agentgen/runtime/pool/runs/extra.py",
        ".agentgen/other/extra.sh",
        ".agentgen/policy/claude/extra.json",
        ".claude/agentgen/extra.sh",
        ".claude/skills/agentgen/hooks/extra.js",
        ".github/agentgen/agents/extra.agent.md",
        ".opencode/plugins/agentgen-extra.js",
        ".opencode/plugins/Agentgen-Extra.js",
    ],
)
def test_check_reports_unexpected_file_and_nothing_deletes_it(machine, cli, path):
    cli("init")
    machine.write({path: "hand-written\n"})
    assert cli("check") == (
        1,
        f"{path}:1: error unexpected-file: agentgen did not generate this file, but its path is "
        "reserved for generated files; move, rename or delete it\n",
    )
    assert [cli("generate", "--force")[0], cli("remove", "--force")[0]] == [0, 0]
    assert machine.read(path) == "hand-written\n"


def test_check_reports_copy_of_generated_file_once(machine, cli):
    cli("init")
    machine.write({".agentgen/runtime/copy.py": machine.read(".agentgen/runtime/main.py")})
    machine.write({".agentgen/policy/copy.json": machine.read(".agentgen/policy/claude/qa.json")})
    code, output = cli("check")
    assert (code, [line.split(":")[0] for line in output.splitlines()]) == (
        1,
        [".agentgen/policy/copy.json", ".agentgen/runtime/copy.py"],
    )


def test_check_accepts_user_files_and_ignored_files(machine, cli):
    cli("init")
    machine.write(
        {
            ".gitignore": ".DS_Store\n",
            ".agentgen/.DS_Store": "",
            ".agentgen/runs/1/run.json": "{}",
            ".agentgen/runtime/__pycache__/main.pyc": "",
            ".claude/agents/agentgen-helper.md": markdown("name: helper", "description: d"),
            ".opencode/plugins/mine.js": "",
        }
    )
    assert cli("check") == (0, "6 agents: valid and up to date.\n")
    machine.run("git", "add", "--force", ".agentgen/.DS_Store", check=True)
    assert cli("check")[0] == 1


def test_check_accepts_generated_linter_settings(machine, cli):
    script = "prettier --check --ignore-path .gitignore ."
    machine.write({"package.json": json.dumps({"scripts": {"lint": script}})})
    cli("init")
    assert (machine.project / ".agentgen/.prettierrc.yaml").exists()
    assert cli("check")[0] == 0


def test_check_global_reports_unexpected_file(machine, cli):
    cli("init", "--global")
    assert cli("check", "--global")[0] == 0
    path = machine.home / ".claude/agentgen/runtime/extra.py"
    path.write_text("")
    code, output = cli("check", "--global")
    assert code == 1 and output.startswith(f"{path}:1: error unexpected-file")


def test_check_passes_after_host_has_run(machine, model, host):
    machine.agentgen("init", "--host", "claude,opencode,copilot", check=True)
    machine.trust()
    host.run(machine, "hello")
    assert model.requests
    assert machine.agentgen("check").stdout == "6 agents: valid and up to date.\n"
