"""Asks a program something, such as a host for its agents."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

TIMEOUT = 60


def output_of(argv: Sequence[str], folder: str) -> tuple[int, str]:
    """The exit code and all that it printed. A program that is missing or hangs gives code 1."""
    # These are slow to load, and most commands that import this module ask nothing.
    import shutil
    import subprocess
    import tempfile

    # Some hosts cut long output short when it goes to a pipe, and trust PWD over the real folder.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as file:
        try:
            code = subprocess.call(
                [shutil.which(argv[0]) or argv[0], *argv[1:]],
                cwd=folder,
                env={**os.environ, "PWD": folder, "NO_COLOR": "1"},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                timeout=TIMEOUT,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return 1, str(error)
        file.seek(0)
        return code, re.sub(r"\x1b\[[\d;]*m", "", file.read()).strip()
