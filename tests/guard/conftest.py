import shutil
import tempfile
from pathlib import Path

import pytest

from guard.support import OpenCode, OpenCode2, prepared
from harness.machine import Machine


@pytest.fixture
def machine(tmp_path):
    """Every path holds a space and a quote."""
    scratch = Machine(tmp_path.resolve() / "it's mine")
    yield scratch
    scratch.close()


@pytest.fixture(params=[OpenCode, OpenCode2], ids=["opencode1", "opencode2"])
def opencode(request, machine, model):
    """Each version of OpenCode."""
    return prepared(request.param, machine)


@pytest.fixture
def public_machine():
    """A machine outside pytest's own folder, which other users may not enter."""
    folder = Path(tempfile.mkdtemp()).resolve()
    yield Machine(folder)
    shutil.rmtree(folder, ignore_errors=True)
