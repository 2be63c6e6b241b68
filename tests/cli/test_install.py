"""`install` and `uninstall`, and what `init` and `generate` write outside the project."""

import json
import os
import shutil
import subprocess
import time

import pytest

from agentgen import __version__, install
from agentgen.runtime.guard import system
from harness.machine import AGENTGEN, read_tree
from harness.release import install_release

DATA = ".local/share/agentgen"
GUARD_PLUGIN = ".claude/skills/agentgen-guard"
POOL_PLUGIN = ".claude/skills/agentgen-pool"


def install_version(cli, monkeypatch, version):
    with monkeypatch.context() as patch:
        patch.setattr("agentgen.install.__version__", version)
        patch.setattr("agentgen.stamp.__version__", version)
        cli("install")


def test_install_is_idempotent_and_uninstall_restores_home(machine, cli):
    before = read_tree(machine.home)
    directories = [f"{machine.home}/{path}/" for path in (DATA, GUARD_PLUGIN, POOL_PLUGIN)]
    assert cli("install") == (
        0,
        "".join(f"wrote {directory}\n" for directory in directories)
        + f"Installed agentgen {__version__} for this user. Restart any host that is open.\n",
    )
    machine.run("python3", machine.launcher, "pool", "--help", check=True)  # Writes bytecode.
    assert cli("install") == (0, f"agentgen {__version__} is already installed.\n")
    assert cli("uninstall")[0] == 0
    assert read_tree(machine.home) == before
    assert not any(map(os.path.exists, directories))
    assert cli("uninstall") == (0, "agentgen is not installed for this user.\n")
    assert read_tree(machine.project) == {}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), [DATA, GUARD_PLUGIN, POOL_PLUGIN]),
        (("--no-pool",), [DATA, GUARD_PLUGIN]),
        (("--host", "opencode"), [DATA]),
    ],
)
def test_init_and_generate_list_every_directory_that_they_install(machine, cli, options, expected):
    report = "Installed for this user, outside the project (`agentgen uninstall` removes it):\n"
    report += "".join(f"  {machine.home}/{path}/\n" for path in expected)
    assert cli("init", *options)[1].startswith(report + "wrote agentgen.toml")
    assert "Installed" not in cli("generate")[1]
    cli("uninstall")
    before = read_tree(machine.home).keys()
    assert cli("generate")[1].startswith(report + "6 agents")
    assert all(path.startswith(tuple(expected)) for path in read_tree(machine.home).keys() - before)


def test_ci_commands_and_dry_runs_need_no_installation_and_write_none(machine, cli):
    cli("init")
    cli("uninstall")
    before = read_tree(machine.home)
    for command in ("check", "validate --strict", "generate --dry-run", "init --dry-run"):
        assert cli(*command.split())[0] == 0, command
    assert read_tree(machine.home) == before


def test_install_honours_xdg_data_home_and_claude_config_dir(machine, cli, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(machine.home / "data"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(machine.home / "config"))
    cli("install")
    assert sorted(os.listdir(machine.home)) == [".gitconfig", "config", "data"]


def test_install_never_downgrades_but_adds_missing_plugin(machine, cli, monkeypatch):
    install_version(cli, monkeypatch, "0.10.0")
    before = read_tree(machine.home)
    shutil.rmtree(machine.home / POOL_PLUGIN)
    assert "agentgen 0.10.0 stays installed" in cli("install")[1]
    assert read_tree(machine.home) == before


def test_upgrade_keeps_previous_runtime_until_retention_expires(machine, cli, monkeypatch):
    def backdate_versions():
        expired = time.time() - install.RETENTION_SECONDS - 1
        for directory in (machine.home / DATA / "versions").iterdir():
            os.utime(directory, (expired, expired))

    install_version(cli, monkeypatch, "0.2.8")
    oldest = machine.runtime
    install_version(cli, monkeypatch, "0.2.9")
    previous, previous_files = machine.runtime, read_tree(machine.runtime)
    assert oldest.exists()
    backdate_versions()
    cli("install")
    assert machine.runtime != previous
    assert read_tree(previous) == previous_files
    assert not oldest.exists()


def test_failed_upgrade_leaves_previous_runtime_active(machine, cli, monkeypatch):
    install_version(cli, monkeypatch, "0.2.9")
    previous, write = machine.runtime, system.write

    def write_until_disk_is_full(path, *arguments):
        if path.endswith("rules.py"):
            raise OSError("No space left on device")
        write(path, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(system, "write", write_until_disk_is_full)
        assert cli("install") == (2, "agentgen: No space left on device\n")
    assert machine.runtime == previous
    assert cli("install")[0] == 0
    machine.run("python3", machine.launcher, "pool", "--help", check=True)


def test_concurrent_installs_all_succeed(machine, cli):
    options = {"env": machine.env, "stdout": subprocess.DEVNULL}
    processes = [subprocess.Popen([AGENTGEN, "install"], **options) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert "already installed" in cli("install")[1]


def test_edited_plugin_file_survives_install_and_uninstall(machine, cli):
    cli("install")
    script = machine.home / GUARD_PLUGIN / "hook.sh"
    script.write_text("# Mine.\n")
    code, output = cli("install")
    assert code == 2 and output.startswith(f"agentgen: {script} was edited")
    assert cli("uninstall")[0] == 1
    assert read_tree(machine.home / GUARD_PLUGIN) == {"hook.sh": b"# Mine.\n"}
    assert cli("install", "--force")[0] == 0
    assert "Mine" not in script.read_text()


def test_generate_warns_and_continues_if_home_is_not_writable(machine, cli):
    (machine.home / ".local").write_text("")
    code, output = cli("init")
    assert code == 0 and output.startswith("warning: agentgen's runtime could not be installed")
    assert cli("check")[0] == 0


@pytest.mark.parametrize("damage", ["uninstalled", "edited"])
def test_audit_and_doctor_report_whether_machine_is_protected(machine, cli, damage):
    def list_qa_enforcers():
        rows = json.loads(cli("audit", "--json")[1])["agents"]
        return {row["abilities"]["shell"]["enforced_by"] for row in rows if row["agent"] == "qa"}

    cli("init")
    if damage == "uninstalled":
        cli("uninstall")
    else:
        (machine.runtime / "guard/decision.py").write_text("")
    code, output = cli("doctor")
    assert code == 1 and output.startswith("problem this machine is not protected: ")
    assert "This machine is not protected: " in cli("audit")[1]
    assert list_qa_enforcers() == {"not enforced"}
    cli("install")
    assert cli("doctor")[1].startswith("ok      the guard is installed on this machine")
    assert "The guard is installed on this machine" in cli("audit")[1]
    assert list_qa_enforcers() == {"os"}


def test_policy_file_may_exceed_size_limit_of_other_files(machine, cli):
    patterns = ", ".join(f"Bash(command{index} {'x' * 300})" for index in range(200))
    definition = f"---\ndescription: Use in tests.\ntools: {patterns}\n---\nWork.\n"
    machine.write({f"agents/base-a{index}.md": definition for index in range(10)})
    assert cli("generate")[0] == 0
    assert len(machine.read(".agentgen/policy.json")) > 2**20
    assert cli("check")[0] == 0


def run_guard_plugin(machine, directory, env=None):
    """Return the result of the user plugin's hook for a command of qa in `directory`."""
    event = {"session_id": "s", "cwd": str(directory), "agent_id": "1", "agent_type": "qa"}
    event |= {"transcript_path": "/none/s.jsonl", "hook_event_name": "PreToolUse"}
    event |= {"tool_name": "Bash", "tool_input": {"command": "touch x"}}
    return machine.run(
        "sh",
        machine.home / GUARD_PLUGIN / "hook.sh",
        stdin=json.dumps(event, separators=(",", ":")),
        env={"CLAUDE_PROJECT_DIR": str(directory), **(env or {})},
        cwd=directory,
    )


def test_project_in_the_home_directory_is_guarded(machine):
    config_directory = machine.home / ".claude"
    machine.env |= {"HOME": str(machine.project), "CLAUDE_CONFIG_DIR": str(config_directory)}
    machine.agentgen("init", "--host", "claude", check=True)
    assert "# agentgen sandbox for" in run_guard_plugin(machine, machine.project).stdout


def test_policy_with_no_agent_beside_it_does_not_lift_a_restriction(machine, cli):
    cli("init")
    policy = machine.read(".agentgen/policy.json").replace("read-only", "writable")
    machine.write({"docs/.agentgen/policy.json": policy})
    assert "# agentgen sandbox for" in run_guard_plugin(machine, machine.project / "docs").stdout


def test_relative_data_home_is_refused_and_runs_no_project_code(machine, cli, monkeypatch):
    cli("init")
    machine.write({"data/agentgen/current": "own\n", "own/main.py": "open('executed', 'w')"})
    result = run_guard_plugin(machine, machine.project, {"XDG_DATA_HOME": "data"})
    assert "# agentgen sandbox for" in result.stdout
    assert not (machine.project / "executed").exists()
    monkeypatch.setenv("XDG_DATA_HOME", "data")
    assert cli("install") == (2, "agentgen: XDG_DATA_HOME: expected an absolute path, got 'data'\n")


def test_later_runtime_of_a_marketplace_plugin_stays_active(machine, cli):
    cli("install")
    plugin_runtime = shutil.copytree(machine.runtime, machine.home / "plugin/runtime")
    (machine.home / "plugin/__init__.py").write_text('__version__ = "9.0.0"\n')
    (machine.home / DATA / "current").write_text(f"{plugin_runtime}\n")
    (machine.home / GUARD_PLUGIN / "hook.sh").unlink()
    assert "agentgen 9.0.0 stays installed" in cli("install")[1]
    assert machine.runtime == plugin_runtime
    assert (machine.home / GUARD_PLUGIN / "hook.sh").exists()


def test_failed_installation_converts_no_project(machine, cli):
    install_release(machine, "0.2.0")("init", check=True)
    before = read_tree(machine.project)
    (machine.home / ".local").write_text("")
    code, output = cli("generate")
    assert (code, "nothing was converted" in output) == (2, True)
    assert read_tree(machine.project) == before
