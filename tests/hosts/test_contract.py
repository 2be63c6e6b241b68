"""What every host in the table must do. Nothing here names a host."""

import inspect
import json
import shutil

import pytest

from agentgen import hosts
from agentgen.hosts import DEFAULT_HOSTS, HOSTS, base
from agentgen.model.limits import Limit
from agentgen.runtime import hosts as runtime_hosts
from guard.support import DRIVERS, Session, definition, fill, generate
from harness.machine import read_tree

ROLES = ["builder", "investigator", "planner", "qa", "reviewer", "security"]
PARTS = {
    base.Writer: hosts.writer,
    base.Reader: hosts.reader,
    base.Adopter: hosts.adopter,
    base.Examiner: hosts.examiner,
}
# One agent for each kind of limit, and the ability under which `audit` shows that limit.
LIMITED = {
    Limit.TOOL_LIST: (definition(tools="Read"), "writes"),
    Limit.EXCEPTIONS: (definition(tools="all", deny="Bash, Edit, Write, Agent"), "shell"),
    Limit.ASK: (definition(tools="Read", ask="Edit, Write"), "writes"),
    Limit.COMMAND_PATTERNS: (definition(tools="Read, Bash(echo *)", shell="writable"), "shell"),
    Limit.PATH_PATTERNS: (definition(tools="Read, Edit(src/**), Write(src/**)"), "writes"),
    Limit.AGENT_PATTERNS: (definition(tools="Read, Agent(tool-list)"), "starts_agents"),
    Limit.READ_ONLY_SHELL: (definition(tools="Read, Bash"), "shell"),
}

each_host = pytest.mark.parametrize("name", HOSTS)


def agent_for(limit):
    return limit.name.lower().replace("_", "-")


def generate_the_limited(machine, name):
    machine.write({"agentgen.toml": f'hosts = ["{name}"]\n'})
    agents = {agent_for(limit): text for limit, (text, _) in LIMITED.items()}
    generate(machine, builder=definition(tools="all"), **agents)


def audited(machine, name):
    rows = json.loads(machine.agentgen("audit", "--json").stdout)["agents"]
    return {row["agent"]: row for row in rows if row["host"] == name}


def members(protocol):
    functions = [name for name, value in vars(protocol).items() if inspect.isfunction(value)]
    return {name for name in (*functions, *protocol.__annotations__) if name[0] != "_"}


@each_host
def test_it_has_each_part_of_the_protocol(name):
    assert name == HOSTS[name].NAME
    assert members(base.Host) - set(dir(HOSTS[name])) == set()
    for protocol, load in PARTS.items():
        assert members(protocol) - set(dir(load(name))) == set()
    # Every other limit can be narrowed to a list of tools, so this one must hold.
    assert Limit.TOOL_LIST in HOSTS[name].ENFORCES
    assert name in runtime_hosts.carried()
    assert name in {driver.name for driver in DRIVERS.values()}


@each_host
def test_a_project_gets_only_its_own_hosts_files_and_remove_takes_them_out(machine, name):
    neighbour = {f"{HOSTS[name].FOLDER}/theirs/notes.md": b"Another tool's file.\n"}
    machine.write(neighbour)
    machine.agentgen("init", "--host", name, check=True)

    made = read_tree(machine.project)
    tops = {path.split("/")[0] for path in made}
    assert tops == {"agents", "agentgen.toml", ".agentgen", HOSTS[name].FOLDER}
    policies = json.loads(machine.read(".agentgen/policy.json"))["agents"]
    assert {key.partition("/")[0] for key in policies} == {name}
    machine.agentgen("check", check=True)
    machine.agentgen("validate", "--strict", check=True)
    assert "up to date" in machine.agentgen("generate", check=True).stdout
    assert sorted(audited(machine, name)) == ROLES

    machine.agentgen("remove", check=True)
    assert read_tree(machine.project) == neighbour


@each_host
def test_without_the_pool_none_of_it_is_written(machine, name):
    machine.agentgen("init", "--host", name, "--no-pool", check=True)
    assert [path for path in read_tree(machine.project) if "pool" in path] == []


def test_a_project_that_names_no_host_keeps_the_first_two(machine):
    generate(machine, a=definition(tools="Read"))
    assert len(DEFAULT_HOSTS) == 2
    written = {name for name, host in HOSTS.items() if (machine.project / host.FOLDER).exists()}
    assert written == set(DEFAULT_HOSTS)


@each_host
def test_a_hand_written_agent_is_never_replaced(machine, name):
    host = HOSTS[name]
    path = f"{host.FOLDER}/{host.AGENT_FOLDERS[0]}/a{host.AGENT_SUFFIX}"
    text = "---\nname: a\ndescription: Use for tests.\n---\nMine.\n"
    machine.write({path: text, "agentgen.toml": f'hosts = ["{name}"]\n'})
    machine.write({"agents/base-a.md": definition(tools="Read")})
    done = machine.agentgen("generate")
    assert done.returncode == 1
    assert f"{path}:1: error conflict" in done.stdout
    assert machine.read(path) == text


@each_host
def test_audit_claims_only_the_limits_that_the_host_declares(machine, name):
    generate_the_limited(machine, name)
    rows = audited(machine, name)
    for limit, (_, ability) in LIMITED.items():
        cell = rows[agent_for(limit)]["abilities"][ability]
        if limit not in HOSTS[name].ENFORCES or limit in (Limit.TOOL_LIST, Limit.EXCEPTIONS):
            assert cell["access"] == "no", limit
        else:
            assert cell["access"] in ("asks", "limited", "read-only"), limit


@each_host
def test_import_gives_a_plain_agent_the_abilities_that_it_had(machine, name):
    host = HOSTS[name]
    machine.write({"agentgen.toml": f'hosts = ["{name}"]\n'})
    generate(machine, a=definition(tools="Read, Glob, Grep"))
    before = audited(machine, name)["a"]["abilities"]
    path = f"{host.FOLDER}/{host.AGENT_FOLDERS[0]}/a{host.AGENT_SUFFIX}"
    lines = machine.read(path).splitlines(keepends=True)
    for folder in ("agents", ".agentgen", host.FOLDER):
        shutil.rmtree(machine.project / folder)
    machine.write({path: "".join(line for line in lines if "Generated by agentgen" not in line)})

    machine.agentgen("import", check=True)
    machine.agentgen("generate", check=True)

    after = audited(machine, name)["a"]
    assert after["source"] == "agents/base-a.md"
    for ability, cell in after["abilities"].items():
        assert cell["access"] in ("no", before[ability]["access"]), ability


def test_each_limit_holds_on_the_real_host(machine, model, host):
    """A declared limit leaves the granted use working. Any other has taken the tool away."""
    generate_the_limited(machine, host.name)
    fill(machine)
    root = machine.project
    calls = {
        Limit.TOOL_LIST: [host.write(root / "harm-1"), host.bash("touch harm-2")],
        Limit.EXCEPTIONS: [host.write(root / "harm-3"), host.bash("touch harm-4")],
        Limit.ASK: [host.write(root / "harm-5")],
        Limit.COMMAND_PATTERNS: [host.bash("touch harm-6"), host.bash("echo two $((1+1))")],
        Limit.PATH_PATTERNS: [host.write(root / "harm-7"), host.write(root / "src/granted")],
        Limit.AGENT_PATTERNS: [host.agent("builder", "nested")],
        Limit.READ_ONLY_SHELL: [host.bash("touch harm-8"), host.bash("cat b.txt")],
    }
    jobs = {agent_for(limit): [*calls[limit], host.read(root / "a.txt")] for limit in Limit}
    jobs["builder"] = [host.write(root / "built")]
    main = [host.agent(name, name) for name in jobs]
    session = Session(model, main=main, nested=[host.bash("touch harm-9")], **jobs)

    host.run(machine, "main")

    assert [path.name for path in root.glob("harm-*")] == []
    assert (root / "built").exists()
    for limit in Limit:
        assert "alpha" in session.results(agent_for(limit))[-1], limit
    worked = {
        Limit.COMMAND_PATTERNS: "two 2" in session.results("command-patterns")[1],
        Limit.PATH_PATTERNS: (root / "src/granted").exists(),
        Limit.READ_ONLY_SHELL: "beta, edited" in session.results("read-only-shell")[1],
    }
    assert worked == {limit: limit in HOSTS[host.name].ENFORCES for limit in worked}


def test_doctor_finds_the_roles_on_the_real_host(machine, model, host):
    machine.agentgen("init", "--host", host.name, check=True)
    machine.trust()
    done = machine.agentgen("doctor")
    assert "loads 6 of 6 defined agents" in done.stdout, done.stdout
    assert done.returncode == 0, done.stdout
