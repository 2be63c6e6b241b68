"""Teammates with different versions of agentgen."""

import pytest

from agentgen import __version__
from harness.machine import read_tree
from harness.release import install_release

STAMP = ".agentgen/version"


def test_the_first_release_rewrites_nothing_of_ours(machine, cli):
    cli("init")
    before = read_tree(machine.project)
    assert install_release(machine, "0.1.0")("generate").returncode == 1
    assert read_tree(machine.project) == before


@pytest.mark.parametrize(
    "later", ["0.10.0", f"<<<<<<< HEAD\n{__version__}\n=======\n0.10.0\n>>>>>>> theirs"]
)
def test_a_later_versions_output_is_left_alone(machine, cli, later):
    cli("init")
    machine.write(
        {
            STAMP: machine.read(STAMP).replace(__version__, later),
            "agentgen.toml": "a_later_setting = 1\n",
        }
    )
    before = read_tree(machine.project)
    for command in ("generate", "generate --force", "check", "init", "remove --force"):
        code, printed = cli(*command.split())
        assert code == 1
        assert printed.startswith(
            f"{STAMP}:1: error newer-output: agentgen 0.10.0 wrote the generated files, "
            f"and yours is {__version__}"
        )
        assert "on PyPI is not this one" in printed
    assert read_tree(machine.project) == before


def test_an_earlier_versions_output_is_upgraded(machine, cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("agentgen.stamp.__version__", "0.1.10")
        cli("init")
    assert cli("check")[0] == 1
    assert cli("generate")[1].startswith(f"updated {STAMP}\n")
    assert machine.read(STAMP).endswith(f"\n{__version__}\n")
