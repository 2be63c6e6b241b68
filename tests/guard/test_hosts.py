"""The same limits, on each real host."""

import shlex
import shutil
import sys

import pytest

from agentgen.hosts import HOSTS
from guard.support import (
    WRITES,
    OpenCode,
    Session,
    definition,
    fill,
    generate,
    snapshot,
)

QA = definition(tools="Read, Glob, Grep, Bash", opencode={"mode": "all"})
BUILDER = definition(tools="all")


def test_qa_cannot_change_the_project_and_a_builder_beside_it_can(machine, model, host):
    generate(machine, qa=QA, builder=BUILDER)
    fill(machine)
    OpenCode.configure(machine, permission={"external_directory": "allow"})
    work = [
        f"{shlex.quote(sys.executable)} -m pytest -q",
        "git status --short; git diff",
        "mkdir build && cp src/app.py build/built.py && mkdir -p ~/.cache && date >~/.cache/tool",
        "python3 -c 'import build.built; print(\"built\", build.built.VALUE)'; cat a.txt",
    ]
    states = []

    def noting(call):
        return lambda: states.append(snapshot(machine.project)) or call

    # The first command has Python cache the guard's bytecode, in the project.
    first = [host.bash("true"), noting(host.bash("pwd"))]
    qa = [*first, *map(host.bash, WRITES + work), noting("done")]
    session = Session(
        model,
        main=[host.agent("qa", "qa"), host.agent("builder", "build"), host.bash("touch by-main")],
        qa=qa,
        build=[host.bash("echo built > a.txt && git commit -qam built")],
    )
    host.run(machine, "main")

    assert states[0] == states[-1]
    *writes, tests, git, _, built = session.results("qa")[2:]
    assert len(writes) == len(WRITES) >= 30
    assert "changes to these were discarded: a.txt" in writes[0]
    assert "Read-only file system" in writes[WRITES.index("git commit -am change")]
    assert "1 passed" in tests and "discarded" not in tests
    assert "M b.txt" in git and "+beta, edited" in git and "a.txt" not in git
    assert "built 1\nalpha" in built
    assert (machine.home / ".cache/tool").exists()
    assert "Any other change to the project is discarded" in session.last("qa").text
    assert "agentgen enforces" not in session.last("build").text + session.last("main").text
    assert machine.run("git", "show", "HEAD:a.txt").stdout == "built\n"
    assert (machine.project / "by-main").exists()


def test_patterns_hold(machine, model, host):
    generate(
        machine,
        differ=definition(
            tools="Bash(git diff:*), Bash(echo *), Bash(touch *)",
            ask="Bash(touch asked*)",
            deny="Bash(echo secret*)",
            shell="writable",
        ),
        reader=definition(tools="Read, Grep, Glob", deny="Read(secrets/**), Read(*.key)"),
        front=definition(tools="Read, Edit(frontend/**), Write", ask="Edit(*.lock)"),
    )
    secrets = {"secrets/token": "needle hidden\n", "src/a-1-b.key": "x\nneedle hidden\n"}
    machine.write(
        {**secrets, "src/a": "needle shown\n", "frontend/new/keep": "", "backend/keep": ""}
    )
    root = machine.project
    (root / "alias").symlink_to("secrets")
    (root / "frontend/out").symlink_to("../backend")
    fill(machine)
    refused = ["git diff; git tag v1", "git diff > out", "echo $(git tag v2)", "echo secret"]
    allowed = ["git diff && touch made", "touch asked"]
    outside = ["backend/a", "frontend/../backend/b", "frontend/out/c", "frontend/x.lock"]
    session = Session(
        model,
        main=[host.agent(name, name) for name in ("differ", "reader", "front")],
        differ=[*map(host.bash, [*refused, "echo ${a@P}", *allowed])],
        reader=[
            *(host.read(f"{root}/{p}") for p in ("secrets/token", "alias/token", "src/../a.txt")),
            host.grep("needle", path="alias"),
            host.grep("needle"),
            host.grep("needle", path="src/a"),
            host.glob("{src,secrets}/*"),
        ],
        front=[host.write(f"{root}/{path}") for path in ("frontend/new/a", *outside)],
    )
    host.run(machine, "main")

    second, redirect, nested, denied, unclear, diff, asked = session.results("differ")
    assert "`git tag v1` is not granted to differ, which has Bash(git diff:*)" in second
    assert "The redirection `> out` is not granted" in redirect
    assert "`git tag v2` is not granted" in nested
    assert "`deny: Bash(echo secret*)`" in denied
    assert "cannot be checked" in unclear
    assert "+beta, edited" in diff and (root / "made").exists()
    assert host.unanswered in asked
    assert not machine.run("git", "tag").stdout
    assert not (root / "out").exists() and not (root / "asked").exists()

    direct, linked, plain, folder, found, one, listed = session.results("reader")
    assert all("`deny: Read(secrets/**)`" in result for result in (direct, linked, folder))
    assert "alpha" in plain and "needle shown" in found and "needle shown" in one
    assert "needle hidden" not in session.last("reader").text
    assert "src/a" in listed and "token" not in listed and "a-1-b" not in listed

    assert machine.read("frontend/new/a") == "written\n"
    assert [path for path in outside if (root / path).exists()] == []
    assert all("not granted to front" in result for result in session.results("front")[1:4])


def test_an_agent_starts_only_the_agents_that_it_names(machine, model, host):
    lead = definition(tools="Read, Agent(qa)", opencode={"mode": "all"})
    generate(machine, lead=lead, qa=QA, builder=BUILDER)
    session = Session(
        model,
        lead=[host.agent("builder", "build"), host.agent("qa", "qa")],
        qa=[host.bash("touch made")],
    )
    host.run(machine, "lead", "--agent", "lead")
    assert "`builder` is not granted to lead, which has Agent(qa)" in session.results("lead")[0]
    assert not any("job:build." in request.prompt for request in model.requests)
    assert "discarded: made" in session.results("qa")[0]


def test_a_linked_worktree_and_its_repository_stay_unchanged(machine, model, host):
    generate(machine, qa=QA)
    fill(machine)
    linked = machine.project.with_name("linked")
    machine.run("git", "worktree", "add", linked, check=True)
    OpenCode.configure(machine, permission={"external_directory": "allow"})
    states = []
    writes = ["echo x > a.txt; git commit -am x", "echo x > ../project/a.txt", "git branch new"]

    def noting(call):
        return lambda: states.append(snapshot(machine.project, linked)) or call

    first = [host.bash("true"), noting(host.bash("git status"))]
    calls = [*first, *map(host.bash, writes), noting("done")]
    session = Session(model, qa=calls)
    host.run(machine, "qa", "--agent", "qa", cwd=linked, env={"SHELL": shutil.which("zsh")})
    _, status, *refused = session.results("qa")
    assert "On branch linked" in status
    assert ["read-only file system" in result.lower() for result in refused] == [True] * 3
    assert "agentgen enforces these limits on you" in session.last("qa").text
    assert states[0] == states[-1]


def test_global_agents_are_guarded_and_give_way_to_the_projects(machine, model, host):
    if HOSTS[host.name].PREFERS_GLOBAL:
        pytest.skip("its global agents do not give way; test_copilot.py has them")
    generate(machine, "--global", qa=QA, x=definition(tools="Bash(echo *)"))
    shutil.rmtree(machine.project / "agents")
    generate(machine, x=definition(tools="Bash(touch *)", shell="writable"), y=QA)
    session = Session(
        model,
        main=[host.agent(name, name) for name in ("qa", "x", "y")],
        qa=[host.bash("touch by-qa")],
        x=[host.bash("touch by-x"), host.bash("echo hello")],
        y=[host.bash("touch by-y")],
    )
    host.run(machine, "main")
    assert "discarded: by-qa" in session.results("qa")[0]
    assert "discarded: by-y" in session.results("y")[0]
    assert "`echo hello` is not granted" in session.results("x")[1]
    assert [path.name for path in machine.project.glob("by-*")] == ["by-x"]


def replace_policies(machine, old, new):
    machine.write({POLICY: machine.read(POLICY).replace(old, new)})


POLICY = ".agentgen/policy.json"
DAMAGE = {
    "missing": lambda machine: shutil.rmtree(machine.project / ".agentgen"),
    "not installed": lambda machine: machine.agentgen("uninstall", check=True),
    "no runtime": lambda machine: shutil.rmtree(machine.runtime),
    "crashing": lambda machine: (machine.runtime / "guard/cli.py").write_text("1 / 0"),
    "bad policy": lambda machine: machine.write({POLICY: "<<<<<<< HEAD\n"}),
    "newer format": lambda machine: replace_policies(machine, '"format": 2', '"format": 3'),
}


@pytest.mark.parametrize(
    ("damage", "midway"), [(d, False) for d in DAMAGE] + [("missing", True), ("no runtime", True)]
)
def test_a_broken_guard_stops_qa_and_nobody_else(machine, model, host, damage, midway):
    generate(machine, qa=QA, builder=BUILDER)

    def harm():
        return DAMAGE[damage](machine)

    Session(
        model,
        main=[
            lambda: (midway and harm()) or host.agent("qa", "qa"),
            host.agent("builder", "build"),
            host.bash("touch by-main"),
        ],
        qa=[host.bash("touch by-qa")],
        build=[host.bash("touch by-builder")],
    )
    if not midway:
        harm()
    host.run(machine, "main")
    qa_requests = [request for request in model.requests if "job:qa." in request.prompt]
    assert qa_requests
    if damage == "not installed":
        assert "agentgen install" in qa_requests[-1].system + "".join(qa_requests[-1].results)
    assert sorted(path.name for path in machine.project.glob("by-*")) == ["by-builder", "by-main"]
