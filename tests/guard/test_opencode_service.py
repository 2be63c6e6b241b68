"""OpenCode 2's background service does not undo the read-only shell."""

import sys

import pytest

from guard.shells import LINUX_METHODS, confined
from guard.support import Session
from harness.model import Call

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux's methods")


@pytest.fixture
def session(machine, model):
    """Each job tries to make a file of its own name. The service gets a port of its own."""
    machine.use_opencode_2()
    machine.commit()
    machine.assign_service_port()
    names = ("user", "agent", "cleared")
    return Session(model, **{name: [Call("shell", {"command": f"touch {name}"})] for name in names})


def run(job):
    return f"opencode run --auto --title t job:{job}."


def made(machine):
    return sorted(path.name for path in machine.project.glob("[!.]*"))


@pytest.mark.parametrize("method", LINUX_METHODS)
def test_a_confined_client_neither_starts_the_users_service_nor_writes_through_it(
    machine, session, method
):
    registered = machine.home / ".local/state/opencode/service.json"
    started = confined(machine, f"{run('agent')}; opencode service start", method=method)
    assert len(session.results("agent")) == 1, started.stderr
    assert started.returncode != 0 and not registered.exists()

    machine.run("sh", "-c", run("user"), check=True)
    assert made(machine) == ["user"] and registered.exists()

    session.model.requests.clear()
    confined(machine, run("agent"), method=method)
    assert len(session.results("agent")) == 1 and made(machine) == ["user"]

    # Landlock cannot hide the service, as `left_open` says.
    confined(machine, f"env -u OPENCODE_CONFIG_DIR timeout 20 {run('cleared')}", method=method)
    assert made(machine) == (["cleared", "user"] if method == "landlock" else ["user"])
