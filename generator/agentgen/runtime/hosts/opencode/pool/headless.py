"""`pool run` on OpenCode: one private host process for all tasks.

The host loads plugin/index.js, which talks to us through one end of a socket pair. Version 1
opens no port. Version 2 must open one, whose password is wiped once the plugin is there.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import secrets
import socket
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from ....pool import children, store
from ....pool.bundled_roles import BundledRoles
from ....pool.launchers import Job, Launcher, logs
from ....pool.launchers.channel import Channel
from ....pool.launchers.processes import program_of
from ....text import printable
from .. import PROGRAM
from .process import CONFIG, ProcessEach, users_config
from .sessions import Sessions

_PLUGIN = Path(__file__).resolve().parent / "plugin"
_SOCKET = "AGENTGEN_POOL_SOCKET"
_START_SECONDS = 180  # The host may first install the packages that plugins need.
_FALLBACK = (
    "OpenCode cannot run the pool's plugin, so each task gets a process of its own. That is "
    "slower, a retry starts afresh, and only OpenCode's own rules grant permission."
)
_NO_BUNDLED_ROLES = "The bundled roles need that plugin; `agentgen init` adds them to the project."


def launcher(folder: str, bundled: BundledRoles) -> Launcher:
    children.adopt_orphans()
    host = _Host(folder, bundled)
    hello = host.start()
    if hello.get("version"):
        return _OneProcess(host, hello)
    why = host.complaint()
    host.close()
    note = f"{_FALLBACK} {_NO_BUNDLED_ROLES}" if bundled.names else _FALLBACK
    print(printable(f"{note}\n{why}".strip()), file=sys.stderr)
    return ProcessEach(folder, bool(hello.get("isGuarded")), host.is_version_2)


def adopter(folder: str) -> Launcher:
    return ProcessEach(folder)


class _Host:
    def __init__(self, folder: str, bundled: BundledRoles) -> None:
        self.folder, self.bundled = folder, bundled
        self.is_version_2 = False
        self._program = program_of(PROGRAM)
        self._failure = ""

    def start(self) -> logs.Record:
        """The plugin's greeting, or nothing if none came."""
        # Version 2 refuses these options at once, which is quicker than asking for the version.
        words = ["run", "--dir", self.folder, "--title=pool", "--command", "agentgen-pool-bridge"]
        self._spawn(words, {}, os.devnull)
        hello = self._greeting()
        if hello or "--dir" not in self.child.output():
            return hello
        self.close()
        self.is_version_2 = True
        password = secrets.token_hex(32)
        read, self._lifeline = os.pipe()  # The server ends when its input does.
        self._spawn(["serve", "--stdio", "--port", "0"], {"OPENCODE_PASSWORD": password}, read)
        try:
            self._load_folder(password)
            _wipe(self.child.pid, password)
        except OSError as error:
            self._failure = str(error)
            return {}
        return self._greeting()

    def _spawn(self, words: list[str], env: dict[str, str], stdin: str | int) -> None:
        config = users_config()
        if self.bundled.names:
            _add_bundled_roles(config, self.bundled)
        config["plugin"] = [*config.get("plugin", []), _PLUGIN.as_uri()]
        ours, theirs = socket.socketpair()
        self._log = tempfile.NamedTemporaryFile(prefix="agentgen-opencode-")  # noqa: SIM115
        self.child = children.Child(self._log.name)
        self.channel = Channel(*[ours.detach()] * 2)
        env = {**os.environ, **env, CONFIG: json.dumps(config), _SOCKET: str(theirs.fileno())}
        with theirs:
            self.child.start([self._program, *words], self.folder, env, stdin, [theirs.fileno()])

    def _greeting(self) -> logs.Record:
        return self.channel.call("hello", seconds=_START_SECONDS) or {}

    def _load_folder(self, password: str) -> None:
        """The server loads plugins when it is first asked about a folder."""
        deadline = time.monotonic() + _START_SECONDS
        while self.child.is_alive() and time.monotonic() < deadline:
            for record in logs.records(self.child.output()):
                login = base64.b64encode(f"opencode:{password}".encode()).decode()
                server = HTTPConnection(urlsplit(record["url"]).netloc, timeout=_START_SECONDS)
                with contextlib.closing(server):
                    server.request("GET", "/api/agent", headers={"Authorization": f"Basic {login}"})
                    server.getresponse().read()
                return
            time.sleep(0.01)
            children.reap()

    def complaint(self) -> str:
        return self._failure or logs.complaint(self.child.log)

    def close(self) -> None:
        """The plugin ends its workers, and then the host, when it sees the socket close."""
        self.channel.close()
        if self.is_version_2:
            os.close(self._lifeline)
        self.child.kill()
        self._log.close()


def _add_bundled_roles(config: logs.Record, bundled: BundledRoles) -> None:
    rendered = json.loads(store.read_text(os.path.join(bundled.directory, "opencode.json")))
    agents = {name: rendered["agent"][name] for name in bundled.names}
    config["agent"] = {**config.get("agent", {}), **agents}
    config["plugin"] = [*config.get("plugin", []), *rendered["plugin"]]


def _wipe(pid: int | None, password: str) -> None:
    """Overwrite the password in the server's first environment, which any shell could read."""
    if sys.platform != "linux" or pid is None:
        return
    for server in children.tree_of(pid):  # A package manager may have put a script in between.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            at = Path(f"/proc/{server}/environ").read_bytes().find(password.encode())
            if at >= 0:
                fields = Path(f"/proc/{server}/stat").read_bytes().rpartition(b")")[2].split()
                with open(f"/proc/{server}/mem", "wb", 0) as memory:
                    memory.seek(int(fields[47]) + at)  # The field is env_start; see proc(5).
                    memory.write(b"0" * len(password))


class _OneProcess(Sessions):
    def __init__(self, host: _Host, hello: logs.Record) -> None:
        super().__init__(host.channel, hello, host.folder)
        self._host: _Host | None = host
        self._bundled = host.bundled
        for name in host.bundled.names:
            self._files[name] = os.path.join(host.bundled.directory, "agents", f"{name}.md")

    def start(self, job: Job) -> None:
        if not self._host:
            self._host = _Host(self._folder, self._bundled)
            self._host.start()
            self._channel = self._host.channel
        super().start(job)

    def is_gone(self) -> bool:
        return self._host is not None and super().is_gone()

    def close(self) -> None:
        for worker in self._workers.values():
            children.Child(worker.turn.job.log).stop()
        if self._host:
            self._host.close()
            self._host = None
        children.finish()
