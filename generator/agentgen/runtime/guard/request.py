"""One request from a host: JSON on standard input, answered with JSON on standard output."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from typing import Any

from ..errors import UserError

Json = dict[str, Any]


def serve(answer: Callable[[Json], Json]) -> int:
    try:
        request = json.loads(sys.stdin.buffer.read())
    except ValueError as error:
        raise UserError(f"the host's request is not JSON: {error}") from None
    print(json.dumps(answer(request)))
    return 0
