"""`generate` distinguishes a deleted definition from one that is only unavailable."""

import shutil

import pytest

from harness.agents import definition
from harness.machine import AGENTGEN, read_tree


@pytest.fixture(autouse=True)
def committed_project(machine, cli):
    names = ("base-a.md", "base-b.md", "team/base-c.md")
    machine.write({f"agents/{name}": definition(tools="Read, Bash") for name in names})
    machine.write({"agentgen.toml": 'hosts = ["claude", "copilot"]\n', "docs/index.md": "Docs.\n"})
    assert cli("generate")[0] == 0
    machine.commit()


SPARSE = "git sparse-checkout set --no-cone '/*'"
UNAVAILABLE = {
    "moved": ("mv agents old", "agents"),
    "dangling symlink": ("mv agents old && ln -s absent agents", "agents"),
    "regular file": ("mv agents old && touch agents", "agents"),
    "emptied": ("mv agents old && mkdir agents", "agents"),
    "dangling subdirectory": ("rm -r agents/team && ln -s x agents/team", "agents/team/base-c.md"),
    "symlinked subdirectory": (
        "mv agents/team . && ln -s ../team agents/team",
        "agents/team/base-c.md",
    ),
    "other directory": (
        "cp agents/base-[ab].md docs && echo 'definitions = \"docs\"' >> agentgen.toml",
        "agents/team/base-c.md",
    ),
    "sparse cone": (
        "git sparse-checkout set --sparse-index .agentgen .claude .github agents/other",
        "agents/team/base-c.md",
    ),
    "sparse file": (f"{SPARSE} '!base-a.md'", "agents/base-a.md"),
    "sparse with output": (f"{SPARSE} '!team/' '!c.*' '!team-c.*'", "agents/team/base-c.md"),
    "sparse config": (f"{SPARSE} '!/agentgen.toml'", "agentgen.toml"),
    "moved config": ("mv agentgen.toml old.toml", "agentgen.toml"),
    "uninitialized submodule": (
        "git rm -qr agents/team && mkdir agents/team && "
        "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),agents/team",
        "agents/team",
    ),
}


@pytest.mark.parametrize("case", UNAVAILABLE)
def test_unavailable_source_is_an_error_and_changes_nothing(machine, cli, case):
    script, path = UNAVAILABLE[case]
    machine.run("sh", "-c", script, check=True)
    expected = read_tree(machine.project)
    for command in (["generate"], ["generate", "--force"], ["check"]):
        code, output = cli(*command)
        assert code == 1 and f"{path}:1: error missing-source: " in output, output
        assert "left over" not in output
        assert read_tree(machine.project) == expected


@pytest.mark.parametrize("command", ["generate", "init"])
def test_missing_directory_keeps_global_agents(machine, cli, command):
    cli("generate", "--global")
    (machine.project / "agents").rename(machine.project / "old")
    expected = read_tree(machine.home)
    assert cli(command, "--global") == (
        1,
        "agents:1: error missing-source: the definitions directory is missing or has no "
        "definitions; restore it, or set `definitions` in agentgen.toml. "
        "To delete all generated files, run `agentgen remove`\n",
    )
    assert read_tree(machine.home) == expected


def test_init_after_moving_directory_keeps_generated_agents(machine, cli):
    (machine.project / "agents").rename(machine.project / "old")
    expected = read_tree(machine.project)
    assert (cli("init")[0], read_tree(machine.project)) == (1, expected)


@pytest.mark.parametrize("directory", ["agents", "agents/team"])
def test_unreadable_directory_is_an_error_and_changes_nothing(machine, directory):
    expected = read_tree(machine.project)
    (machine.project / directory).chmod(0)
    # Root ignores permission bits unless it loses its capabilities.
    unprivileged = ("bwrap", "--dev-bind", "/", "/", "--cap-drop", "ALL")
    result = machine.run(*unprivileged, AGENTGEN, "generate")
    (machine.project / directory).chmod(0o755)
    assert result.returncode == 2 and "Permission denied" in result.stderr
    assert read_tree(machine.project) == expected


def test_deleting_definitions_removes_their_output(machine, cli):
    for source, output in (("team", "team/c.md"), ("base-a.md", "a.md"), ("base-b.md", "b.md")):
        machine.run("rm", "-r", f"agents/{source}", check=True)
        assert cli("generate")[0] == 0
        assert not (machine.project / ".claude/agents" / output).exists()


def test_sparse_checkout_with_all_sources_generates(machine, cli):
    machine.run("sh", "-c", f"{SPARSE} '!/docs/' && rm agents/base-a.md", check=True)
    assert cli("generate")[0] == 0
    assert not (machine.project / ".claude/agents/a.md").exists()


def test_deleting_definition_after_moving_directory_removes_its_output(machine, cli):
    (machine.project / "agents").rename(machine.project / "@team--agents")
    machine.write({"agentgen.toml": 'definitions = "@team--agents"\n'})
    assert cli("generate")[0] == 0
    (machine.project / "@team--agents/base-a.md").unlink()
    assert cli("generate")[0] == 0
    assert not (machine.project / ".claude/agents/a.md").exists()


def test_remove_works_without_definitions_directory(machine, cli):
    shutil.rmtree(machine.project / "agents")
    assert cli("remove")[0] == 0
    assert not (machine.project / ".claude").exists()
