"""A server of OpenCode 2 that ends with its caller, unlike the host's background service."""

import base64
import contextlib
import json
import os
import secrets
import shutil
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import IO, Any

from agentgen.runtime.errors import UserError
from agentgen.runtime.hosts.opencode import PROGRAM
from agentgen.runtime.probe import TIMEOUT

Get = Callable[[str], Any]


@contextlib.contextmanager
def private_server(root: str) -> Iterator[Get]:
    """Gives a function that reads a path of the API, such as "agent". Raises UserError."""
    password = secrets.token_hex(32)
    login = base64.b64encode(f"opencode:{password}".encode()).decode()
    place = urllib.parse.urlencode({"location[directory]": root})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path: str) -> Any:
        headers = {"Authorization": f"Basic {login}"}
        request = urllib.request.Request(f"{url}/api/{path}?{place}", headers=headers)
        while True:
            try:
                with direct.open(request, timeout=TIMEOUT) as response:
                    return json.load(response)["data"]
            except urllib.error.HTTPError as error:
                if error.code != HTTPStatus.SERVICE_UNAVAILABLE:
                    raise
                time.sleep(0.1)  # It is still starting. The watchdog ends an endless wait.

    try:
        # The server ends when its input is closed, which leaving this block does.
        with subprocess.Popen(
            [shutil.which(PROGRAM) or PROGRAM, "serve", "--stdio", "--port", "0"],
            cwd=root,
            env={**os.environ, "PWD": root, "NO_COLOR": "1", "OPENCODE_PASSWORD": password},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as server:
            watchdog = threading.Timer(2 * TIMEOUT, server.kill)
            watchdog.daemon = True
            watchdog.start()
            assert server.stdout
            url = _address(server.stdout)
            yield get
    except OSError as error:
        raise UserError(f"its server did not answer: {error}") from None


def _address(output: IO[str]) -> str:
    printed = ""
    for line in output:
        if line.startswith('{"url"'):
            return str(json.loads(line)["url"]).rstrip("/")
        printed += line
    raise UserError(printed.strip()[-600:] or "its server ended at once")
