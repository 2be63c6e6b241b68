"""A scratch machine: a new home, a new repository, and an environment built from nothing."""

import functools
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
HOSTS = REPO / ".cache/hosts/node_modules"
PROGRAMS = {
    "claude": HOSTS / "@anthropic-ai/claude-code/bin/claude.exe",
    "opencode": HOSTS / "opencode-ai/bin/opencode.exe",
    "copilot": next(HOSTS.glob("@github/copilot-*/copilot"), HOSTS / "copilot"),
}
OPENCODE_2 = HOSTS / "@opencode/cli/bin/opencode.exe"
AGENTGEN = Path(sys.executable).with_name("agentgen")


@functools.cache
def oldest_python():
    """Python 3.9, the oldest that the runtime supports, if there is one here; else this one."""
    pyenv = sorted(Path.home().glob(".pyenv/versions/3.9.*/bin/python3"))
    for python in filter(None, [*pyenv, shutil.which("python3.9")]):
        if subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:
            return Path(python)
    return Path(sys.executable).resolve()


def write_tree(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def read_tree(root):
    files = (path for path in sorted(root.rglob("*")) if path.is_file())
    named = ((path.relative_to(root), path) for path in files)
    return {str(name): path.read_bytes() for name, path in named if ".git" not in name.parts}


class Machine:
    """agentgen is not on this machine's PATH, as on that of a teammate who only cloned."""

    def __init__(self, root):
        self.home, self.project, self.bin = root / "home", root / "project", root / "bin"
        for folder in (self.home, self.project, self.bin, root / "tmp"):
            folder.mkdir(parents=True)
        (self.bin / "python3").symlink_to(oldest_python())
        for program in filter(None, map(shutil.which, ("rg", "git", "bwrap"))):
            (self.bin / Path(program).name).symlink_to(program)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
        }
        write_tree(self.home, {".gitconfig": "[user]\nname = Test\nemail = test@example.com\n"})
        self.run("git", "init", "--quiet", "--initial-branch=main", check=True)

    def add_hosts(self, model):
        """Put every host on PATH, offline and talking to `model`."""
        for host, program in PROGRAMS.items():
            assert program.exists(), f"{host} is not installed; run scripts/setup"
            (self.bin / host).symlink_to(program.resolve())
        self.env |= {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "claude-sonnet-4.5",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
            "DISABLE_AUTOUPDATER": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }
        # It would unpack 235 MB into each new home.
        self.env["COPILOT_PKG_CACHE_HOME"] = str(HOSTS.parent / "unpacked")
        priced = {"temperature": True, "cost": {"input": 10, "output": 10}}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model.url}/v1", "apiKey": "none"},
            "models": {"m": priced, "big": priced},
        }
        config = {"model": "mock/m", "enabled_providers": ["mock"], "provider": {"mock": provider}}
        write_tree(self.home, {".config/opencode/opencode.json": json.dumps(config)})

    def use_opencode_2(self):
        """Make `opencode` version 2. Without --standalone, it starts a background service."""
        (self.bin / "opencode").unlink()
        (self.bin / "opencode").symlink_to(OPENCODE_2.resolve())

    def assign_service_port(self):
        """Give OpenCode 2's service a free port. By default, all tests would share one."""
        if self.has_opencode_2():
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            self.run("opencode", "service", "set", "port", port, check=True)

    def has_opencode_2(self):
        return (self.bin / "opencode").resolve() == OPENCODE_2.resolve()

    def close(self):
        """End OpenCode 2's background service, which outlives the command that started it."""
        if any(self.home.glob(".local/state/opencode/service*.json")):
            self.run(OPENCODE_2, "service", "stop")

    def trust(self, *others):
        """As if the user had accepted the hosts' first-run and folder-trust dialogs."""
        trusted = {"trustedFolders": [str(folder) for folder in (self.project, *others)]}
        write_tree(self.home, {".copilot/config.json": json.dumps(trusted)})
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {
                str(folder): {"hasTrustDialogAccepted": True} for folder in (self.project, *others)
            },
        }
        write_tree(self.home, {".claude.json": json.dumps(state)})

    @property
    def launcher(self):
        """The fixed entry point that `agentgen install` writes."""
        return self.home / ".local/share/agentgen/main.py"

    @property
    def runtime(self):
        """The directory of the active runtime."""
        return Path(self.launcher.with_name("current").read_text().removesuffix("\n"))

    def write(self, files):
        write_tree(self.project, files)

    def read(self, name):
        return (self.project / name).read_text()

    def commit(self):
        self.run("git", "add", "--all", check=True)
        self.run("git", "commit", "--quiet", "--allow-empty", "-m", "work", check=True)

    def run(self, *argv, stdin="", env=None, cwd=None, timeout=180, check=False):
        done = subprocess.run(
            [str(word) for word in argv],
            input=stdin,
            env=self.env | (env or {}),
            cwd=cwd or self.project,
            timeout=timeout,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def agentgen(self, *args, **options):
        return self.run(AGENTGEN, *args, **options)

    def claude(self, prompt, *args, **options):
        return self.run("claude", "-p", "--output-format", "json", *args, stdin=prompt, **options)

    def copilot(self, prompt, *args, **options):
        return self.run("copilot", "--output-format", "json", *args, stdin=prompt, **options)

    def opencode(self, prompt, *args, **options):
        where = ("--dir", options.get("cwd", self.project))
        if self.has_opencode_2():
            where = ("--standalone",)
        argv = ("opencode", "run", *where, "--format", "json", "--title", "t", *args)
        return self.run(*argv, stdin=prompt, **options)
