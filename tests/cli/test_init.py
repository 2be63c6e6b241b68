"""What `init` chooses, records and says."""

import json
import sys
import tomllib
from importlib import metadata

import pytest

from agentgen import starter
from harness.agents import definition, markdown
from harness.checkout import installer_env
from harness.machine import read_tree

HIDDEN = ".agent-definitions"
PROJECT = '[project]\nname = "demo"\nversion = "1"\n'
DISTURBED = {
    "setuptools would discover": {"pyproject.toml": PROJECT},
    "setuptools would discover agents/": {
        "pyproject.toml": PROJECT + '[tool.setuptools.packages.find]\nexclude = ["tests"]\n'
    },
    "discover agents/ as a package": {"setup.py": "setup(packages=find_namespace_packages())"},
    "is a Python package": {"agents/__init__.py": "", "agents/base-notes.md": "# Notes\n"},
    "already holds other files": {"agents/index.ts": ""},
    "the name Agents is in use": {"Agents/Agent.cs": ""},
    "the name agents is in use": {"agents": "#!/bin/sh\n"},
    "same Python name as src/agents/__init__.py": {"src/agents/__init__.py": ""},
    "the openai-agents package": {"requirements.txt": "openai-agents\n"},
    '"*" in package.json': {"package.json": '{"workspaces": {"packages": ["*"]}}'},
    '"**/*.md" in package.json': {"package.json": '{"files": ["lib", "**/*.md"]}'},
    '"./**" in pnpm-workspace.yaml': {"pnpm-workspace.yaml": "packages:\n  - ./**\n"},
    '"a*" in Cargo.toml': {"Cargo.toml": '[workspace]\nmembers = ["a*"]\n'},
    "_config.yml builds would publish": {"_config.yml": ""},
    "the plugin in .claude-plugin/": {".claude-plugin/plugin.json": '{"name": "x"}'},
    "git ignores agents/": {".gitignore": "/agents\n"},
}
UNDISTURBED = [
    {"pyproject.toml": PROJECT, "src/demo/__init__.py": ""},
    {"pyproject.toml": PROJECT + '[tool.setuptools]\npackages = ["demo"]\n'},
    {"pyproject.toml": PROJECT + '[build-system]\nbuild-backend = "hatchling.build"\n'},
    {"pyproject.toml": "[tool.ruff]\n"},
    {"pyproject.toml": "not toml", "package.json": "[]"},
    {"setup.py": "setup(packages=find_packages())"},
    {"package.json": '{"workspaces": ["packages/*", "*/app"], "files": ["**/*.js"]}'},
    {"pyproject.toml": PROJECT, "agents/base-mine.md": definition()},
    {"pyproject.toml": PROJECT, "agentgen.toml": 'definitions = "agents"\n'},
]


def settings(machine):
    return tomllib.loads(machine.read("agentgen.toml"))


@pytest.mark.parametrize("reason", DISTURBED)
def test_definitions_go_in_a_dot_folder_where_agents_would_disturb(machine, cli, reason):
    machine.write(DISTURBED[reason])
    before = read_tree(machine.project)
    code, printed = cli("init")
    first = printed.splitlines()[0]
    assert (code, first.startswith(f"The definitions go in {HIDDEN}/, because ")) == (0, True)
    assert reason in first
    assert settings(machine)["definitions"] == HIDDEN
    assert f"edit {HIDDEN}/base-qa.md instead" in machine.read(".claude/agents/qa.md")
    assert [cli("check")[0], cli("remove")[0]] == [0, 0]
    assert read_tree(machine.project) == before


@pytest.mark.parametrize("files", UNDISTURBED)
def test_definitions_stay_in_agents_elsewhere(machine, cli, files):
    machine.write(files)
    assert "would write agents/" in cli("init", "--dry-run")[1]


def test_a_flat_setuptools_project_still_builds(machine, cli):
    machine.write({"pyproject.toml": PROJECT, "demo/__init__.py": ""})
    cli("init")
    build = (sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", machine.home, ".")
    machine.run(*build, env=installer_env(), check=True)
    [wheel] = machine.home.glob("*.whl")
    assert b"agent" not in wheel.read_bytes()


def test_every_command_follows_the_setting(machine, cli):
    mine = markdown("name: mine", "description: d", "tools: Read", body="Mine.\n")
    machine.write(
        {"agentgen.toml": "definitions = '.\\team\\roles\\'", ".claude/agents/m.md": mine}
    )
    assert cli("import")[0] == cli("init")[0] == 0
    assert cli("new", "team/roles/web/base-ui.md", "--extends", "mine")[0] == 0
    assert cli("new", "late", "--extends", "web/ui")[0] == 0
    assert cli("generate")[0] == 0
    assert "Mine." in machine.read(".opencode/agents/web/ui.md")
    assert not (machine.project / "agents").exists()
    assert "Your own definitions stay in team/roles/" in cli("remove")[1]
    kept = sorted(path.name for path in (machine.project / "team/roles").rglob("*.md"))
    assert kept == ["base-late.md", "base-mine.md", "base-ui.md"]


@pytest.mark.parametrize("command", [["import"], ["new", "docs"]])
def test_the_first_definition_chooses_the_folder_whatever_writes_it(machine, cli, command):
    mine = markdown("name: docs", "description: d", "tools: Read", body="Mine.\n")
    machine.write({"pyproject.toml": PROJECT, ".claude/agents/docs.md": mine})
    assert cli(*command)[0] == 0
    assert settings(machine)["definitions"] == HIDDEN
    machine.write({f"{HIDDEN}/base-docs.md": "---\ndescription: d\ntool: Read\n---\nGo.\n"})
    code, printed = cli("validate", f"{HIDDEN}/base-docs.md")
    assert (code, printed.count("error ")) == (1, 1), printed
    assert f"{HIDDEN}/base-docs.md:3: error unknown-key" in printed


@pytest.mark.parametrize("folder", ["", ".", "../x", "/x", "C:\\x", ".claude/agents", "a*"])
def test_an_unusable_folder_is_refused(machine, cli, folder):
    machine.write({"agentgen.toml": f"\ndefinitions = '{folder}'\n"})
    code, printed = cli("init")
    assert (code, printed.startswith("agentgen.toml:2: error bad-value")) == (1, True), printed
    assert list(read_tree(machine.project)) == ["agentgen.toml"]


def test_a_mistyped_folder_deletes_no_agent(machine, cli):
    cli("init")
    machine.write({"agentgen.toml": 'definitions = "agnets"\n'})
    before = read_tree(machine.project)
    code, printed = cli("generate")
    assert (code, "agnets/ does not exist" in printed) == (2, True)
    assert read_tree(machine.project) == before


def test_choices_are_recorded_and_can_be_changed(machine, cli):
    assert cli("init", "--host", "opencode", "--no-pool")[0] == 0
    assert (settings(machine)["hosts"], settings(machine)["pool"]) == (
        ["opencode"],
        {"enabled": False},
    )
    assert not [path for path in read_tree(machine.project) if "claude" in path or "pool" in path]
    assert cli("init", "--host", "claude", "--host", "opencode")[0] == 0
    assert settings(machine)["hosts"] == ["claude", "opencode"]
    assert settings(machine)["pool"] == {"enabled": False}
    assert [cli("check")[0], cli("remove")[0]] == [0, 0]
    assert read_tree(machine.project) == {}


def test_an_unknown_host_is_refused(machine, cli):
    expected = 'agentgen: there is no host "cluade"; did you mean "claude"?\n'
    assert cli("init", "--host", "cluade") == (2, expected)
    assert read_tree(machine.project) == {}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Mine.",
        "[vars]\nhosts = 1\nenabled = true",
        'hosts = [\r\n  "opencode",\r\n]  # Mine.\r\n[pool]  # Mine.\r\nsize = 2\r\n',
        "pool = { size = 2 }  # Mine.\n",
        "pool = {}\n",
        "pool.size = 2\n",
        '["pool"]\n"enabled" = true  # Mine.\n',
    ],
)
def test_choices_go_into_any_settings_file_and_the_rest_stays(text):
    new = starter.with_choices(text, {"hosts": ["claude"], "pool.enabled": False})
    old = tomllib.loads(text)
    pool = old.get("pool", {}) | {"enabled": False}
    assert tomllib.loads(new) == old | {"hosts": ["claude"], "pool": pool}
    assert new.count("# Mine.") == text.count("# Mine.")
    assert new.count("\r\n") in (0, new.count("\n"))


def test_a_git_address_is_recorded_without_its_password(machine, cli, monkeypatch):
    origin = {"url": "https://me:secret@example.com/agentgen", "vcs_info": {"vcs": "git"}}
    machine.write({"x.dist-info/direct_url.json": json.dumps(origin)})
    installed = metadata.Distribution.at(machine.project / "x.dist-info")
    monkeypatch.setattr(metadata, "distribution", lambda name: installed)
    cli("init")
    assert settings(machine)["source"] == "git+https://example.com/agentgen"


def test_a_dry_run_names_what_the_real_run_writes(machine, cli):
    machine.write({".prettierignore": "dist\n", "agentgen.toml": "# Mine.\n"})
    before = read_tree(machine.project)
    code, planned = cli("init", "--dry-run", "--no-pool")
    assert (code, read_tree(machine.project)) == (0, before)
    assert "+enabled = false\n" in planned
    assert "+/.agentgen/\n" in planned
    output = cli("init", "--no-pool")[1]
    done = output[output.index("updated agentgen.toml") : output.index("6 agents for")]
    assert done.replace("wrote", "would write").replace("updated", "would update") in planned


def test_a_conflict_leaves_the_project_untouched(machine, cli):
    machine.write({".claude/commands/agent-pool.md": "Mine.", ".prettierrc": "{}"})
    before = read_tree(machine.project)
    code, printed = cli("init")
    assert (code, printed.endswith("Nothing was written.\n")) == (1, True)
    assert read_tree(machine.project) == before


def test_init_lists_files_to_review_and_ends_with_three_things_to_try(machine, cli):
    machine.write({".prettierignore": "dist\n"})
    review, _, suggestions = cli("init")[1].partition("\nThree things to try:\n")
    review = review.partition("A reviewer should read these.")[2].splitlines()[1:]
    assert review[0] == "  The agents and their settings: agents/base-*.md, agentgen.toml"
    assert ".claude/settings.json" in review[1]
    assert review[2:] == ["  Your files that got new lines: .prettierignore"]
    assert [line[:4] for line in suggestions.splitlines()] == ["  1.", "  2.", "  3."]
    assert "agentgen pool draft" in suggestions
    assert "pool draft" not in cli("init", "--no-pool")[1]


def test_each_hook_is_one_line_that_runs_a_script(machine, cli):
    cli("init")
    events = json.loads(machine.read(".claude/settings.json"))["hooks"].values()
    [command] = [hook["command"] for [group] in events for hook in group["hooks"]]
    assert command[:-16] == '. "${CLAUDE_PROJECT_DIR}/.claude/agentgen/hook${0+.sh}" # agentgen '


def test_init_commits_at_most_40_files_and_1800_lines(machine, cli):
    machine.write({".pre-commit-config.yaml": "repos: []\n", ".prettierignore": "dist\n"})
    cli("init")
    tree = read_tree(machine.project)
    assert len(tree) <= 40
    assert sum(content.count(b"\n") for content in tree.values()) <= 1800


def test_init_fails_if_git_ignores_hook_script_but_not_settings(machine, cli):
    patterns = ".claude/*\n!.claude/settings.json\n!.claude/agents/\n"
    machine.write({".gitignore": patterns})
    code, output = cli("init")
    assert (code, list(read_tree(machine.project))) == (1, [".gitignore"])
    assert output.startswith('.gitignore:1: error conflict: ".claude/*" ignores .claude/agentgen/')
    assert not machine.launcher.exists()
    machine.write({".gitignore": patterns + "!.claude/agentgen/\n"})
    assert cli("init")[0] == 0


def test_init_accepts_host_directory_that_git_ignores_entirely(machine, cli):
    machine.write({".gitignore": ".claude/\n"})
    assert cli("init")[0] == 0


def test_init_warns_of_files_that_git_ignores(machine, cli):
    machine.write({".gitignore": "*.local.json\n.opencode/*\n!.opencode/agents\n"})
    [warning] = [line for line in cli("init")[1].splitlines() if "warning" in line]
    assert warning.startswith('.gitignore:2: warning not-committed: ".opencode/*" keeps ')


def test_a_pattern_meant_for_the_projects_own_files_hides_no_support_file(machine, cli):
    machine.write({".gitignore": "pool*\npolicy*\nversion\n.DS_Store\n"})
    assert "warning" not in cli("init")[1]
    litter = [".DS_Store", "runs/1/a.json", "runtime/__pycache__/a.pyc"]
    machine.write({f".agentgen/{path}": "" for path in litter})
    ignored = machine.run("git", "ls-files", "--others", "-i", "--exclude-standard", ".agentgen")
    assert ignored.stdout.split() == [f".agentgen/{path}" for path in litter]


def test_init_in_a_package_of_a_monorepo_sets_up_that_package(machine, cli, monkeypatch):
    machine.write({"apps/api/package.json": "{}", "apps/api/src/a.js": "", "apps/web/a.js": ""})
    monkeypatch.chdir("apps/api/src")
    assert "These agents are for apps/api/ alone" in cli("init")[1]
    assert cli("check")[0] == 0
    monkeypatch.chdir("../../web")
    assert cli("init", "--here")[0] == 0
    made = [path for path in read_tree(machine.project) if path.endswith("agentgen.toml")]
    assert made == ["apps/api/agentgen.toml", "apps/web/agentgen.toml"]


def test_init_below_a_project_stays_with_that_project(machine, cli, monkeypatch):
    machine.write({"api/package.json": "{}"})
    cli("init")
    before = read_tree(machine.project)
    monkeypatch.chdir("api")
    assert "run `agentgen init --here`" in cli("init")[1]
    assert read_tree(machine.project) == before
