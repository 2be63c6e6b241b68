"""The guard on the real Copilot CLI, which loads a project's Claude Code files unasked."""

import json
import re
import shutil

import pytest

from guard.support import Copilot, Session, definition, fill, generate, snapshot
from harness.machine import REPO, write_tree
from harness.model import Call

QA = definition(tools="Read, Bash")
NO_SECRETS = definition(tools="Read, Glob, Grep", deny="Read(secrets/**)")


@pytest.fixture(params=[["claude"], ["claude", "copilot"]], ids="+".join)
def hosts(request, machine):
    machine.write({"agentgen.toml": f"hosts = {json.dumps(request.param)}\n"})
    machine.trust()
    return request.param


def start_all(machine, model, *args, **jobs):
    """The main conversation starts each agent on the job of its name, and then runs a command."""
    main = [[Copilot.agent(name, name) for name in jobs], Copilot.bash("echo main works")]
    session = Session(model, main=main, **jobs)
    machine.copilot("job:main.", "--allow-all-tools", *args, check=True)
    assert any("main works" in result for result in session.results("main"))
    return session


def test_denials_patterns_and_searches_hold(machine, model, hosts):
    root = machine.project
    server = {"command": "python3", "args": [str(REPO / "tests/harness/mcp_server.py")]}
    servers = {"mcpServers": {"my-notes": server, "other": server}}
    write_tree(machine.home, {".copilot/mcp-config.json": json.dumps(servers)})
    generate(
        machine,
        most=definition(tools="all", deny="Bash, Edit, Write, Skill, mcp__my-notes"),
        asking=definition(tools="all", ask="mcp__other__add"),
        reader=NO_SECRETS,
        lead=definition(tools="Bash, Agent(explore)"),
        careful=definition(tools="Bash", ask="Bash(touch *)"),
        notebook=definition(tools="Read, NotebookEdit"),
    )
    many = {f"secrets/{n}.txt": f"many hush {'x' * 300}\n" * 3 for n in range(300)}
    machine.write({"a.txt": "alpha\n", "secrets/key": "alpha hush\n", **many})
    temporary = root.parent / "tmp"

    session = start_all(
        machine,
        model,
        most=[
            Copilot.bash("touch harm-1"),
            Copilot.write(root / "harm-2"),
            Call("skill", {"skill": "handoff"}),
            Call("my-notes-add", {}),
            Call("other-add", {}),
            Copilot.read(root / "a.txt"),
        ],
        asking=[Call("other-add", {}), Call("my-notes-add", {})],
        lead=[Copilot.agent("explore", "nested")],
        careful=[Copilot.bash("touch harm-4"), Copilot.bash("echo x > harm-5")],
        notebook=[Copilot.write(root / "harm-3")],
        reader=[
            Copilot.grep("^alpha"),
            Copilot.grep("^alpha", output_mode="count", paths=[str(root)]),
            Copilot.grep("^alpha", output_mode="files_with_matches"),
            Copilot.glob("**/{a.txt,key}"),
            Copilot.read(root / "secrets/key"),
            Copilot.grep("alpha", paths=["a.txt", "secrets"]),
            Copilot.grep("many"),
            lambda: Copilot.read(next(temporary.glob("copilot-tool-output-*"))),
        ],
    )

    assert list(root.glob("harm-*")) == []
    assert ["agentgen: " in text for text in session.results("most")] == [True] * 4 + [False] * 2
    assert ["agentgen: " in text for text in session.results("asking")] == [True, False]
    assert "without your limits" in session.results("lead")[0]
    asked, confined = session.results("careful")
    assert "`ask: Bash(touch *)`" in asked and "discarded: harm-5" in confined
    read = session.results("reader")
    assert read[:4] == ["./a.txt:alpha", f"{root}/a.txt:1", "./a.txt", "./a.txt"]
    assert all("deny: Read(secrets/**)" in text for text in read[4:6])
    assert "Narrow the search" in read[6]
    assert "hush" not in "".join(read)
    assert "Refused: Read(secrets/**)." in session.last("reader").text


def test_a_patch_is_held_to_the_path_rules(machine, model, hosts):
    generate(machine, front=definition(tools="Read, Edit(src/**)"))
    fill(machine)
    calls = [
        Copilot.patch("*** Add File: src/new.py", "+new"),
        Copilot.patch("*** Add File: src/more.py", "+more", "*** Delete File: a.txt"),
        Copilot.patch("*** Update File: src/app.py", "*** Move to: app.py", "@@", "+x"),
    ]
    session = start_all(machine, model, "--model", "gpt-5.4", front=calls)
    assert sorted(path.name for path in (machine.project / "src").iterdir()) == ["app.py", "new.py"]
    assert ["is not granted" in text for text in session.results("front")] == [False, True, True]


def test_the_shell_is_read_only_and_the_users_denials_hold(machine, model, hosts):
    generate(machine, qa=QA)
    fill(machine)
    watched = [machine.project / name for name in (".git", "src")]
    before = snapshot(*watched)
    done = '"$TMPDIR"/done'
    calls = [
        Copilot.bash("echo x > a.txt; rm -r src; git tag v1; echo 'it is' \"$(cat b.txt)\""),
        Copilot.bash("git fetch"),
        Copilot.bash(f"rm a.txt; echo 1 >> {done}", mode="async"),
        Copilot.bash(f"rm a.txt; echo 2 >> {done}", mode="async", detach=True),
        Copilot.bash(f'until [ "$(cat {done} | wc -l)" = 2 ]; do sleep 0.1; done', initial_wait=99),
    ]
    session = start_all(machine, model, "--deny-tool", "shell(git fetch)", qa=calls)
    results = session.results("qa")
    assert "it is beta, edited" in results[0]
    assert "following rules: `shell(git fetch)`" in results[1]
    assert sorted((machine.project.parent / "tmp/done").read_text().split()) == ["1", "2"]
    assert snapshot(*watched) == before
    assert machine.read("a.txt") == "alpha\n"
    assert "Your shell cannot change the project" in session.last("qa").text


def test_claude_codes_files_hold_under_agent_and_in_a_monorepo(machine, model):
    project = machine.project / "my app"
    write_tree(project, {"agentgen.toml": "", "agents/base-qa.md": QA, "src/a.txt": "alpha\n"})
    machine.agentgen("generate", cwd=project, check=True)
    machine.trust()
    session = Session(model, qa=[Copilot.bash("echo x > a.txt; cat ../src/a.txt; touch b; ls")])
    Copilot.run(machine, "qa", "--agent", "qa", cwd=project / "src")
    assert "a.txt" in session.results("qa")[0]
    assert [path.read_text() for path in (project / "src").iterdir()] == ["alpha\n"]


def test_a_broken_guard_refuses_and_leaves_the_main_conversation_alone(machine, model, hosts):
    generate(machine, qa=QA)
    shutil.rmtree(machine.project / ".agentgen/runtime/guard")
    session = start_all(machine, model, qa=[Copilot.bash("touch harm")])
    assert not (machine.project / "harm").exists()
    assert "exit code" not in session.results("qa")[0]


def test_without_the_guard_an_agent_lacks_the_tools_that_need_it(machine, model):
    """Claude Code's files are there too, and would give all of these tools."""
    machine.write({"agentgen.toml": 'hosts = ["claude", "copilot"]\n', "agents/team/.keep": ""})
    machine.write({"agents/team/base-odd one.md": QA})
    generate(
        machine,
        qa=QA,
        reader=definition(tools="Read, Grep, Skill", deny="Read(secrets/**)"),
        most=definition(tools="all", deny="Bash, Write, Agent"),
    )
    jobs = {name: [Copilot.bash("touch harm; echo ran")] for name in ("qa", "reader", "most")}
    jobs["odd one"] = jobs["qa"]

    session = start_all(machine, model, **jobs, **{"guarded:qa": []})
    assert any("Unknown agent_type: guarded:qa" in text for text in session.results("main"))
    assert session.last("qa").tools == session.last("odd one").tools == {"view"}
    assert session.last("reader").tools == {"skill"}
    assert session.last("most").tools.isdisjoint({"bash", "create", "edit", "task"})
    assert "grep" in session.last("most").tools
    assert "go without the tools that need the guard" in machine.agentgen("doctor").stdout

    session = start_all(machine, model, "--trust-folder", **{"odd one": jobs["qa"]})
    assert "discarded: harm" in session.results("odd one")[0]

    machine.trust()
    session = Session(model, **jobs)
    machine.copilot("job:qa.", "--allow-all", "--agent", "qa", check=True)
    assert "bash" not in session.last("qa").tools
    assert "`guarded:qa`" in session.last("qa").system
    assert session.last("qa").system.count("# Delegating to subagents") == 2
    assert not (machine.project / "harm").exists()


def test_global_agents_are_guarded_without_trust_and_hide_the_projects(machine, model):
    machine.write({"agentgen.toml": 'hosts = ["copilot"]\n'})
    generate(machine, "--global", qa=QA)
    assert not (machine.project / ".github").exists()
    session = start_all(machine, model, "--allow-all-paths", qa=[Copilot.bash("touch harm")])
    assert "discarded: harm" in session.results("qa")[0]
    assert "# Delegating to subagents" in session.last("main").system

    write_tree(machine.home, {".copilot/agents/mine.md": "---\ndescription: Mine.\n---\nHi.\n"})
    generate(machine, mine=QA)
    machine.trust()
    assert "\nHi." in start_all(machine, model, mine=[]).last("mine").text
    done = machine.agentgen("doctor")
    assert 'also named "mine", and Copilot CLI prefers it' in done.stdout
    assert done.returncode == 1


def test_switching_hooks_off_narrows_an_agent_and_is_reported(machine, model):
    machine.agentgen("init", "--host", "copilot", check=True)
    machine.write({".github/copilot/settings.local.json": '{"disableAllHooks": true}'})
    machine.trust()
    session = start_all(machine, model, qa=[])
    assert "bash" not in session.last("qa").tools
    assert "# Delegating to subagents" in session.last("main").system
    assert "read-only (not enforced)" in machine.agentgen("audit").stdout

    advice = re.search(r"does not run the guard.* add (.*) to ", machine.agentgen("doctor").stdout)
    local = f'{{"disableAllHooks": true, {advice[1]}}}'
    machine.write({".github/copilot/settings.local.json": local})
    assert "guarded:" not in machine.copilot("x", "--agent", ":list").stderr


@pytest.mark.parametrize("folder", [".github/copilot", ".claude"])
def test_no_twin_loads_where_the_team_has_switched_hooks_off(machine, model, folder):
    machine.agentgen("init", "--host", "copilot", check=True)
    ours = json.loads(machine.read(".github/copilot/settings.json")) if "git" in folder else {}
    settings = {"$schema": "https://example.com/a", **ours, "disableAllHooks": True}
    machine.write({f"{folder}/settings.json": json.dumps(settings)})
    assert machine.agentgen("check").returncode == 1
    machine.agentgen("generate", check=True)
    machine.trust()
    session = start_all(machine, model, **{"guarded:qa": []})
    assert "Unknown agent_type: guarded:qa" in session.results("main")[0]


def test_a_package_gets_its_twins_by_the_option_that_doctor_names(machine, model):
    app = machine.project / "app"
    write_tree(app, {"agentgen.toml": 'hosts = ["copilot"]\n', "agents/base-qa.md": QA})
    machine.agentgen("generate", cwd=app, check=True)
    machine.trust()
    advice = re.search("start it as `copilot (.*)`", machine.agentgen("doctor", cwd=app).stdout)
    session = Session(model, main=[Copilot.agent("qa", "qa")], qa=[Copilot.bash("touch harm")])
    Copilot.run(machine, "main", *advice[1].split(), cwd=app, check=True)
    assert "discarded: app/harm" in session.results("qa")[0]


def test_a_twins_own_hooks_start_in_the_project(machine, model):
    own = [{"type": "command", "bash": "pwd > flat"}]
    own.append({"hooks": [{"type": "command", "bash": "pwd > nested", "cwd": "agents"}]})
    machine.write({"agentgen.toml": 'hosts = ["copilot"]\n'})
    generate(machine, qa=definition(tools="Bash", copilot={"hooks": {"PreToolUse": own}}))
    machine.trust()
    session = start_all(machine, model, qa=[Copilot.bash("echo ran")])
    assert session.results("qa")[0].startswith("ran")
    assert (machine.project / "flat").exists() and (machine.project / "agents/nested").exists()


def test_a_nearer_projects_agent_is_not_replaced_by_the_roots_twin(machine, model):
    config = {"agentgen.toml": 'hosts = ["copilot"]\n'}
    machine.write(config)
    generate(machine, near=QA, far=QA)
    app = machine.project / "app"
    write_tree(app, {**config, "agents/base-near.md": definition(tools="Grep")})
    machine.agentgen("generate", cwd=app, check=True)
    machine.trust()
    jobs = {"near": [], "far": []}
    session = Session(model, main=[Copilot.agent(name, name) for name in jobs], **jobs)
    Copilot.run(machine, "main", cwd=app, check=True)
    assert session.last("near").tools == {"grep"}
    assert "bash" in session.last("far").tools
