"""Restrictions apply in the directory where a command runs, not only where the session began."""

import json
import shutil

import pytest

from agentgen.runtime.guard.decision import decide
from agentgen.runtime.guard.spec import decode_spec, encode_spec
from guard.shells import LINUX_METHODS, command_line
from guard.support import Claude, Copilot, Session, definition, generate, policy, prepared
from harness.machine import write_tree
from harness.screen import Screen

QA = definition(tools="Read, Bash", deny="Read(secrets/**)", opencode={"mode": "all"})


def clone_project(machine, destination, *options):
    machine.commit()
    machine.run("git", "clone", *options, machine.project, destination, check=True)
    return destination


@pytest.mark.parametrize("is_clone", [True, False], ids=["clone", "outside git"])
def test_claude_cd_moves_the_sandbox_and_path_rules(machine, model, is_clone):
    generate(machine, qa=QA)
    second = machine.project.with_name("second")
    if is_clone:
        clone_project(machine, second)
    write_tree(second, {"src/a.txt": "alpha\n", "secrets/key": "hunter2\n"})
    write_tree(machine.home, {".claude/settings.json": '{"permissions": {"allow": ["Bash"]}}'})
    machine.trust(second)
    calls = [
        Claude.read(second / "secrets/key"),
        Claude.bash("cd src"),
        Claude.bash("pwd; echo x > a.txt; touch ../made ../../project/made"),
    ]
    session = Session(model, qa=calls)
    with Screen(machine, "claude", "--permission-mode", "default", "--agent", "qa") as screen:
        screen.wait("Claude Code")
        screen.enter("/cd ../second", lambda: "Moved to" in screen.text())
        screen.enter("job:qa.", lambda: session.has_results("qa", 3))
    read_result, _, write_result = session.results("qa")
    assert (second / "src/a.txt").read_text() == "alpha\n"
    assert f"{second}/src\n" in write_result and "were discarded" in write_result
    assert not (machine.project / "made").exists()
    assert not (second / "made").exists()
    assert "`deny: Read(secrets/**)`" in read_result


@pytest.mark.parametrize("is_first_deleted", [False, True])
def test_claude_resume_in_another_clone_sandboxes_that_clone(machine, model, is_first_deleted):
    generate(machine, qa=QA)
    second = clone_project(machine, machine.project.with_name("second"))
    session = Session(model, qa=[Claude.bash("true"), "done", Claude.bash("touch made")])
    session_id = json.loads(Claude.run(machine, "qa", "--agent", "qa").stdout)["session_id"]
    if is_first_deleted:
        shutil.rmtree(machine.project)
    # With a narrow allow rule, the command must also pass without a permission prompt.
    machine.claude("again", "--resume", session_id, "--allowedTools", "Bash(touch *)", cwd=second)
    assert "discarded: made" in session.results("qa")[-1]
    assert not (second / "made").exists()


def test_copilot_cwd_moves_the_sandbox(machine, model):
    prepared(Copilot, machine)
    generate(machine, qa=QA)
    second = clone_project(machine, machine.project.with_name("second"))
    machine.trust(second)
    session = Session(model, main=[Copilot.agent("qa", "qa")], qa=[Copilot.bash("pwd; touch made")])
    with Screen(machine, "copilot", "--allow-all") as screen:
        screen.wait("MCP Servers reloaded")
        screen.enter("/cwd ../second", lambda: "Changed working directory" in screen.text())
        screen.wait(lambda: screen.text().count("MCP Servers reloaded") == 3)  # Plugins load last.
        screen.enter("job:main.", lambda: session.has_results("qa", 1))
    assert f"{second}\n" in session.results("qa")[0]
    assert "discarded: made" in session.results("qa")[0]
    assert not (second / "made").exists()


def test_opencode_workdir_is_sandboxed_unless_it_is_a_temporary_copy(machine, model, opencode):
    generate(machine, qa=QA)
    second = clone_project(machine, machine.project.with_name("second"))
    temporary_copy = clone_project(machine, machine.project.with_name("tmp") / "copy")
    opencode.configure(machine, permission={"external_directory": "allow"})
    calls = [opencode.bash("touch made"), opencode.bash("touch made")]
    for call, directory in zip(calls, (second, temporary_copy), strict=True):
        call.input["workdir"] = str(directory)
    session = Session(model, qa=calls)
    opencode.run(machine, "qa", "--agent", "qa")
    assert "discarded: made" in session.results("qa")[0]
    assert not (second / "made").exists()
    assert (temporary_copy / "made").exists()


@pytest.mark.parametrize("method", LINUX_METHODS)
@pytest.mark.parametrize("is_project_the_clone", [True, False])
def test_clone_with_alternates_reads_objects_and_writes_neither_repository(
    machine, method, is_project_the_clone
):
    machine.write({"a.txt": "alpha\n"})
    source = machine.project
    task = clone_project(machine, machine.home / ".local/state/agentgen/worktrees/p/a", "--shared")
    machine.project = task if is_project_the_clone else source
    command = 'git show HEAD:a.txt; touch made .git/made "$SOURCE/made" "$SOURCE/.git/made"'
    argv = command_line(machine, command, method=method)
    assert machine.run(*argv, cwd=task, env={"SOURCE": str(source)}).stdout == "alpha\n"
    assert [*task.rglob("made"), *source.rglob("made")] == []


def test_path_grants_apply_in_a_clone_only_if_it_uses_the_projects_objects(machine):
    rules = policy(machine.project, tools="Edit(src/**)", deny="Edit(src/key)")
    shared = clone_project(machine, machine.project.with_name("shared"), "--shared")
    separate = clone_project(machine, machine.project.with_name("separate"))
    actions = [
        decide(rules, "Edit", [path], str(clone), True).action
        for clone in (shared, separate)
        for path in ("src/a", "src/key")
    ]
    assert actions == ["allow", "deny", "deny", "deny"]


def test_spec_round_trips_any_path_as_one_unquoted_word():
    arguments = (["/a b/it's,100%\n$(x)", "/한글/\udcff"], ["*.env", "a, b/**"])
    spec = encode_spec(*arguments)
    assert decode_spec(spec) == arguments
    assert all(char.isascii() and (char.isalnum() or char in "/._-%=,") for char in spec)
