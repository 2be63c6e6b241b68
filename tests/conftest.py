import os

import pytest

from agentgen.cli import entry
from guard.support import DRIVERS, prepared
from harness.machine import Machine
from harness.model import Model


@pytest.fixture
def machine(tmp_path):
    scratch = Machine(tmp_path.resolve())
    yield scratch
    scratch.close()


@pytest.fixture
def model(machine):
    """The scripted model, with the real hosts on the machine and pointed at it."""
    with Model() as server:
        machine.add_hosts(server)
        yield server


@pytest.fixture(params=DRIVERS)
def host(request, machine, model):
    """How to start a real host and spell its calls."""
    return prepared(DRIVERS[request.param], machine)


def pytest_collection_modifyitems(items):
    for item in items:
        if "model" in item.fixturenames:
            item.add_marker("host")


@pytest.fixture
def cli(machine, monkeypatch, capsys):
    """Runs agentgen in this process, on the scratch machine: (exit code, all that it printed)."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in {**machine.env, "AGENTGEN_DEBUG": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(machine.project)

    def run(*args):
        code = entry.run([str(arg) for arg in args])
        printed = capsys.readouterr()
        return code, printed.out + printed.err

    return run
