import json
import re
import sys
from pathlib import Path

import pytest
import yaml

from agentgen import __version__
from agentgen.tooling import precommit
from harness import samples
from harness.agents import definition
from harness.checkout import copy_checkout, installer_env
from harness.machine import read_tree
from harness.release import install_release

BIN = Path(sys.executable).parent
THEIRS = "repos:\n- repo: meta\n  hooks:\n  - id: identity\n"
# This stands for any hook that would rewrite or refuse our files.
STRICT = """\
repos:
- repo: local
  hooks:
  - id: strict
    name: strict
    language: fail
    entry: refused
    types_or: [python, json, markdown]
    exclude: settings.json
  - {id: secrets, name: secrets, language: pygrep, entry: dummy-key, types: [json]}
"""


def commit(machine, **env):
    machine.run("git", "add", "--all", check=True)
    done = machine.run("git", "commit", "--allow-empty", "-m", "x", env=env, timeout=600)
    if done.returncode:
        machine.run("git", "reset", "--hard", "--quiet", check=True)
    return done.returncode, done.stdout + done.stderr


def with_agentgen(machine, folder=BIN):
    return {"PATH": f"{machine.env['PATH']}:{folder}"}


def assert_each_fault_stops_the_commit(machine, prefix="", **env):
    code, printed = commit(machine, **env)
    assert code == 0, printed
    faults = {
        "ignored-restriction": {".claude/agents/x.md": samples.claude("allowed-tools: Read")},
        "out of date": {"agents/base-planner.md": definition()},
        "unexpected-file": {".opencode/plugins/agentgen-extra.js": ""},
        "left over": None,
    }
    for cause, files in faults.items():
        if files:
            machine.write({prefix + path: text for path, text in files.items()})
        else:
            (machine.project / prefix / "agents/base-planner.md").unlink()
        code, printed = commit(machine, **env)
        assert (code, cause in printed) == (1, True), printed


def assert_a_stale_project_stops_no_other_commit(machine, prefix="", **env):
    machine.write({f"{prefix}agents/base-planner.md": definition()})
    machine.run("git", "commit", "--all", "--no-verify", "-m", "stale", check=True)
    machine.write({f"{prefix}README": "Hello."})
    assert commit(machine, **env)[0] == 0
    everything = machine.run(BIN / "pre-commit", "run", "--all-files", env=env)
    assert (everything.returncode, "out of date" in everything.stdout) == (1, True)


def test_the_published_hooks_stop_only_a_bad_commit(machine):
    checkout = copy_checkout(machine)
    revision = machine.run("git", "rev-parse", "HEAD", cwd=checkout).stdout.strip()
    hooks = "[{id: agentgen-validate}, {id: agentgen-check}]"
    config = f"repos:\n- repo: {checkout}\n  rev: {revision}\n  hooks: {hooks}\n"
    machine.write({precommit.PATH: config, "api/go.mod": ""})
    machine.agentgen("init", cwd=machine.project / "api", check=True)
    assert "repo: local" not in machine.read(precommit.PATH)
    install = (BIN / "pre-commit", "install", "--install-hooks")
    machine.run(*install, env=installer_env(), timeout=600, check=True)
    assert_each_fault_stops_the_commit(machine, "api/")
    assert_a_stale_project_stops_no_other_commit(machine, "api/")


@pytest.mark.parametrize("prefix", ["", "apps/the api/"])
def test_the_hook_that_init_adds_stops_only_a_bad_commit(machine, prefix):
    machine.write({precommit.PATH: THEIRS, f"{prefix}go.mod": ""})
    machine.agentgen("init", cwd=machine.project / prefix, check=True)
    machine.run(BIN / "pre-commit", "install", check=True)
    assert_each_fault_stops_the_commit(machine, prefix, **with_agentgen(machine))
    assert_a_stale_project_stops_no_other_commit(machine, prefix, **with_agentgen(machine))


def test_a_teammate_without_our_agentgen_is_told_how_to_get_it(machine, cli):
    source = "git+https://example.com/it's/agentgen"
    machine.write({precommit.PATH: THEIRS, "agentgen.toml": f'source = "{source}"\n'})
    cli("init")
    machine.commit()
    machine.run(BIN / "pre-commit", "install", check=True)
    for env in ({}, with_agentgen(machine, install_release(machine, "0.1.0").program.parent)):
        machine.write({"README": str(env), "opencode.json": "{}" + " " * len(env)})
        assert commit(machine, **env)[0] == 0
        machine.write({"agents/base-a.md": definition()})
        code, printed = commit(machine, **env)
        assert code == 1
        assert f"takes agentgen {__version__} or later.\nRun: pipx install --force 'git+" in printed
    machine.run(BIN / "pre-commit", "run", "--all-files", check=True)

    machine.run("git", "switch", "-c", "other", check=True)
    machine.write({"agents/base-a.md": definition()})
    machine.run("sh", "-c", "git add -A && git commit -nm a && git switch main", check=True)
    machine.run("git", "merge", "--no-ff", "--no-commit", "other", check=True)
    assert commit(machine)[0] == 0


def test_a_change_to_an_included_text_runs_the_hook(machine, cli):
    body = '{% include "docs/a.txt" %}\n'
    machine.write(
        {
            precommit.PATH: THEIRS,
            "agents/base-a.md": f"---\ndescription: d\ntools: Read\ntemplate: true\n---\n{body}",
            "docs/a.txt": '{% include "docs/b.txt" %}',
            "docs/b.txt": "Old.",
        }
    )
    assert cli("init")[0] == 0
    machine.commit()
    machine.run(BIN / "pre-commit", "install", check=True)
    machine.write({"docs/b.txt": "New."})
    code, printed = commit(machine, **with_agentgen(machine))
    assert (code, "out of date" in printed) == (1, True), printed


def test_the_projects_own_hooks_skip_our_files_and_no_others(machine, cli):
    machine.write({precommit.PATH: STRICT})
    cli("init")
    machine.run(BIN / "pre-commit", "install", check=True)
    code, printed = commit(machine, **with_agentgen(machine))
    assert code == 0, printed
    machine.write({".claude/hooks/mine.py": "pass\n"})
    assert commit(machine)[0] == 1
    settings = machine.read(".claude/settings.json").replace("{", '{"env": {"K": "dummy-key"},', 1)
    machine.write({".claude/settings.json": settings})
    code, printed = commit(machine)
    assert (code, "dummy-key" in printed) == (1, True)


def test_a_project_of_the_first_release_upgrades_with_generate_alone(machine, cli):
    mine = {precommit.PATH: THEIRS, ".prettierrc": "{}\n", ".claude/settings.json": '{"a": 1}\n'}
    machine.write(mine)
    before = read_tree(machine.project)
    install_release(machine, "0.1.0")("init", check=True)
    old = read_tree(machine.project)

    assert cli("check")[0] == 1
    assert [cli(command)[0] for command in ("generate", "check", "validate")] == [0, 0, 0]
    upgraded = read_tree(machine.project)
    assert not [path for path, text in upgraded.items() if re.search(rb"agentgen:1:\w{16}", text)]
    assert cli("remove")[0] == 0
    assert read_tree(machine.project) == before

    cli("init")
    fresh = read_tree(machine.project)
    assert fresh.keys() == upgraded.keys()
    for path in (precommit.PATH, ".prettierignore"):
        assert fresh[path] == upgraded[path]
    assert json.loads(fresh[".claude/settings.json"]) == json.loads(
        upgraded[".claude/settings.json"]
    )
    cli("remove")

    machine.write(old)
    assert cli("remove")[0] == 0
    assert read_tree(machine.project) == before


EXCLUDES = [
    "exclude: ^vendor/  # Theirs.\n",
    "exclude: '^vendor/'\n",
    'exclude: "^vendor/|a\\\\.b"\n',
    "exclude: |\n    (?x)^(\n        vendor/  # Theirs.\n    )  # All.\n\n",
    "exclude: >-\n  (?x)^(\n  vendor/\n  )\n",
    "exclude: |-\n  ^vendor/\n",
    "exclude:\n  ^vendor/\n",
]


@pytest.mark.parametrize(
    "text",
    [
        THEIRS,
        THEIRS.replace("\n", "\r\n"),
        "---\na: 1\nrepos: # Ours.\n\n    # x\n    -   repo: meta",
        *(exclude + THEIRS for exclude in EXCLUDES),
        *(THEIRS + exclude.rstrip() for exclude in EXCLUDES),
    ],
)
def test_our_lines_go_in_and_out_without_disturbing_the_file(machine, cli, text):
    machine.write({precommit.PATH: text, ".yamllint": ""})
    assert "warning" not in cli("init", "--host", "claude", "--no-pool")[1]
    settings = yaml.safe_load(machine.read(precommit.PATH))
    assert settings["repos"][0]["hooks"][0]["id"] == "agentgen"
    paths = [".agentgen/x.py", "agents/base-qa.md", "vendor/x", "src/x.py"]
    excluded = [bool(re.search(settings["exclude"], path)) for path in paths]
    assert excluded == [True, True, "vendor" in text, False]
    assert cli("check")[0] == 0
    cli("remove")
    assert read_tree(machine.project)[precommit.PATH] == text.encode()


def test_an_edited_hook_is_kept_and_a_reformatted_one_is_not(machine, cli):
    machine.write({precommit.PATH: THEIRS})
    cli("init")
    added = machine.read(precommit.PATH)
    machine.write({precommit.PATH: added.replace("language: system", "language: 'system'")})
    cli("remove")
    assert machine.read(precommit.PATH) == THEIRS
    machine.write({precommit.PATH: added.replace("always_run: true", "always_run: false")})
    assert "take it out yourself" in cli("remove")[1]
    assert "id: agentgen" in machine.read(precommit.PATH)


@pytest.mark.parametrize("text", ["repos: []\n", "repos:\n- {\n", ""])
def test_a_config_with_no_safe_place_is_left_alone(machine, cli, text):
    machine.write({precommit.PATH: text})
    assert "- repo: local" in cli("init")[1]
    assert machine.read(precommit.PATH) == text
