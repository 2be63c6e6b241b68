import json

from agentgen import __version__
from harness.agents import definition, fields_of, markdown
from harness.machine import read_tree

SETTINGS = '\ufeff{\n    "permissions": {"deny": ["Bash(rm *)"]},\n    "model":   "opus"\n}\n'
PRE_COMMIT = "# Ours.\nrepos:\n  # Checks.\n  - repo: meta\n    hooks: [{id: identity}]\nci: {}\n"


def test_version(cli):
    assert cli("--version") == (0, f"agentgen {__version__}\n")


def test_bad_usage_exits_2(cli):
    assert cli("generate", "--nope")[0] == 2
    code, printed = cli("generate")
    assert code == 2
    assert printed.endswith("has no agents/base-*.md; run `agentgen init` first\n")


def test_init_is_safe_to_repeat(machine, cli):
    assert cli("init")[0] == 0
    machine.write({"agents/base-qa.md": definition(), "agentgen.toml": "# Mine.\n"})
    assert cli("init")[0] == 0
    assert machine.read("agents/base-qa.md") == definition()
    assert machine.read("agentgen.toml") == "# Mine.\n"


def test_init_in_a_sub_folder_uses_the_repositorys_root(machine, cli, monkeypatch):
    (machine.project / "src").mkdir()
    monkeypatch.chdir("src")
    assert f"The project's root is {machine.project}." in cli("init")[1]
    assert (machine.project / ".claude/agents/qa.md").exists()


def test_init_keeps_an_agent_of_the_users_and_sets_up_the_rest(machine, cli):
    mine = markdown("name: reviewer", "description: d", "tools: Read", body="Mine.\n")
    machine.write({".claude/agents/reviewer.md": mine})
    code, printed = cli("init")
    assert code == 1
    assert '.claude/agents/reviewer.md:1: error conflict: your own "reviewer" is kept' in printed
    assert machine.read(".claude/agents/reviewer.md") == mine
    assert (machine.project / ".claude/agents/qa.md").exists()
    assert [cli(command)[0] for command in ("import", "generate", "init")] == [0, 0, 0]
    assert machine.read(".opencode/agents/reviewer.md").endswith("Mine.\n")


def test_remove_gives_back_the_project_byte_for_byte(machine, cli):
    machine.write({".claude/settings.json": SETTINGS, ".pre-commit-config.yaml": PRE_COMMIT})
    before = read_tree(machine.project)
    cli("init")
    assert json.loads((machine.project / ".claude/settings.json").read_bytes())["hooks"]
    assert "id: agentgen" in machine.read(".pre-commit-config.yaml")
    assert cli("remove", "--dry-run")[0] == 0
    assert cli("check")[0] == 0
    assert cli("remove")[0] == 0
    assert read_tree(machine.project) == before
    assert not (machine.project / ".agentgen").exists()


def test_remove_keeps_what_was_edited(machine, cli):
    cli("init")
    edited = ("agents/base-qa.md", ".claude/agents/planner.md")
    machine.write({path: machine.read(path) + "Mine.\n" for path in edited})
    code, printed = cli("remove")
    assert code == 1
    assert ".claude/agents/planner.md:1: error conflict" in printed
    assert set(read_tree(machine.project)) == {*edited, "agentgen.toml"}


def test_remove_keeps_settings_whose_only_edit_is_a_broken_choice(machine, cli):
    cli("init", "--host", "claude")
    edited = machine.read("agentgen.toml").replace('hosts = ["claude"]', 'hosts = ["claude"')
    machine.write({"agentgen.toml": edited})
    cli("remove")
    assert machine.read("agentgen.toml") == edited


def test_remove_says_that_a_kept_guarded_agent_is_refused(machine, cli):
    cli("init")
    path = ".claude/agents/qa.md"
    machine.write({path: machine.read(path) + "Mine.\n"})
    assert "is refused every tool" in cli("remove")[1]
    command = fields_of(machine.read(path))["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    call = json.dumps({"agent_type": "qa", "tool_name": "Read"})
    env = {"CLAUDE_PROJECT_DIR": str(machine.project)}
    assert machine.run("sh", "-c", command, stdin=call, env=env).returncode == 2


def test_new_writes_a_definition_that_generates(machine, cli):
    assert cli("new", "team/docs", "--description", "Use when: #1 --- 문서")[0] == 0
    assert cli("new", "frontend", "--extends", "builder")[0] == 0
    assert cli("generate")[0] == 0
    fields = fields_of(machine.read(".claude/agents/team/docs.md"))
    assert fields == {
        "name": "docs",
        "description": "Use when: #1 --- 문서",
        "tools": "Read, Glob, Grep",
    }
    assert "You implement one piece" in machine.read(".opencode/agents/frontend.md")


def test_new_refuses_and_writes_nothing(machine, cli):
    machine.write({"agents/base-a.md": definition()})
    before = read_tree(machine.project)
    for args, cause in [
        (["a"], "already exists"),
        (["../x"], "cannot name an agent"),
        (["team/a"], 'is also named "a"'),
        (["b", "--extends", "bilder"], 'did you mean "builder"?'),
        (["b", "--tools", "Bash(git"], "cannot read"),
    ]:
        code, printed = cli("new", *args)
        assert (code, cause in printed) == (2, True), printed
    assert read_tree(machine.project) == before
