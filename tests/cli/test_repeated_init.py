"""A repeated `init` deletes no generated agent, whatever its options."""

import shutil
import tomllib

import pytest

from harness.machine import read_tree


def read_hosts(machine):
    return tomllib.loads(machine.read("agentgen.toml"))["hosts"]


@pytest.mark.parametrize("hosts", ["copilot", "claude", "copilot,opencode"])
def test_repeated_init_with_selected_host_changes_nothing(machine, cli, hosts):
    cli("init")
    cli("init", "--host", "copilot")
    expected = read_tree(machine.project)
    code, output = cli("init", "--host", hosts)
    assert (code, read_tree(machine.project)) == (0, expected)
    assert "To drop a host, remove it from `hosts` in agentgen.toml." in output


@pytest.mark.parametrize(
    ("first_options", "second_options"),
    [((), ("--global",)), (("--global",), ()), (("--opencode-dir", "~/fork"), ())],
)
def test_init_keeps_hosts_of_another_scope(machine, cli, first_options, second_options):
    cli("init", *first_options)
    assert cli("init", "--host", "copilot", *second_options)[0] == 0
    assert read_hosts(machine) == ["claude", "opencode", "copilot"]


def test_init_keeps_hosts_without_data_directory(machine, cli):
    cli("init")
    shutil.rmtree(machine.project / ".agentgen")
    assert cli("init", "--host", "copilot")[0] == 0
    assert read_hosts(machine) == ["claude", "opencode", "copilot"]


@pytest.mark.parametrize("options", [(), ("--host", "opencode")])
def test_init_without_config_keeps_hosts_with_generated_agents(machine, cli, options):
    cli("init", "--host", "claude,copilot")
    (machine.project / "agentgen.toml").unlink()
    assert cli("init", *options)[0] == 0
    assert sorted(read_hosts(machine)) == ["claude", "copilot", "opencode"]


def test_init_drops_host_that_user_removed_from_config(machine, cli):
    cli("init")
    machine.write({"agentgen.toml": 'hosts = ["claude"]\n'})
    assert cli("init", "--host", "claude")[0] == 0
    assert not (machine.project / ".opencode").exists()
