"""The one error that users are meant to see, and the one place where errors end."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable


class UserError(Exception):
    """Work cannot go on. The message names the cause and the fix; the exit code is 2."""


def exit_code(command: Callable[[], int]) -> int:
    """Run a command for a person, who sees a message and never a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would otherwise write CRLF, in a code page that few readers of a pipe expect.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        return command()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    except (UserError, OSError) as error:
        code, message = 2, str(error)
    except Exception as error:
        if os.environ.get("AGENTGEN_DEBUG"):
            raise
        hint = "run it again with AGENTGEN_DEBUG=1 and report the output"
        code, message = 3, f"internal error, {error!r}; {hint}"
    from .text import printable

    print(printable(f"agentgen: {message}"), file=sys.stderr)
    return code
