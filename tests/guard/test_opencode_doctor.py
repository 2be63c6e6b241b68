"""`doctor` on both versions of OpenCode."""

from pathlib import Path

from agentgen.runtime.hosts.opencode.agents import ask_host
from guard.support import OpenCode2, definition, generate
from harness.release import install_release
from harness.screen import Screen, wait_until

AGENTS = {"qa": definition(tools="Read, Bash"), "reviewer": definition(tools="Read")}
PLUGIN = ".opencode/plugins/agentgen-guard.js"


def doctor(machine):
    """Its lines about OpenCode, after the one about the version."""
    lines = machine.agentgen("doctor").stdout.splitlines()
    return [" ".join(line.split()) for line in lines if "OpenCode" in line][1:]


def processes_of(machine):
    found = []
    for path in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if path.readlink().is_relative_to(machine.home.parent):
                found.append(path)
        except OSError:
            continue
    return found


def test_doctor_names_the_version_and_leaves_nothing_running(machine, model, opencode):
    (machine.bin / "claude").unlink()
    title = "OpenCode 2" if opencode is OpenCode2 else "OpenCode 1"
    generate(machine, **AGENTS)
    assert doctor(machine) == [f"ok {title} loads 2 of 2 defined agents"]
    wait_until(lambda: not processes_of(machine), seconds=20)
    assert not list(machine.home.rglob("service*.json"))

    wide = "---\ndescription: d\npermission: {edit: deny}\n---\nMine.\n"
    machine.write({PLUGIN: "<<<<<<< HEAD\n", ".opencode/agents/reviewer.md": wide})
    *_, locked, extra = problems = doctor(machine)
    assert locked.startswith(f"problem {title} gives qa no tools, since agentgen's guard does not")
    assert extra.startswith(f'problem {title} gives "reviewer" glob, grep, bash, task,')
    assert any("cannot load" in line for line in problems) == (opencode is OpenCode2)


def test_doctor_knows_that_the_first_releases_files_make_version_1s_screen_exit(machine, model):
    (machine.bin / "claude").unlink()
    install_release(machine, "0.1.0")("init", check=True)
    with Screen(machine, "opencode") as screen:
        wait_until(screen.has_ended, screen.text)
    problem = doctor(machine)[1]
    assert problem.startswith("problem OpenCode 1 exits when its screen starts")
    assert "doom_loop" in problem and "run `agentgen generate`" in problem


def test_version_2_lists_its_agents_with_no_service(machine, model, cli):
    machine.use_opencode_2()
    generate(machine, **AGENTS)
    rules = ask_host(str(machine.project))["reviewer"].rules
    assert {"permission": "bash", "pattern": "*", "action": "deny"} in rules
    assert not list(machine.home.rglob("service*.json"))
