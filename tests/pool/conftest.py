import threading

import pytest

from agentgen.runtime.pool import plans
from pool.support import add_stand_in


@pytest.fixture
def release():
    """What a hung worker waits for. It is set at the end, so that no request outlives its test."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def stand_in(machine):
    """A machine whose `claude` is a shell script, for what does not depend on the real one."""
    add_stand_in(machine)
    return machine


@pytest.fixture
def load(tmp_path):
    """Write a task file or a plan, and read it."""

    def load(text, name="tasks.md", **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return plans.load(str(tmp_path / name), **options)

    return load
