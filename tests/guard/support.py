"""What the guard's tests share: policies, scripted sessions, and ways to change a project."""

import json
import os
import stat

from agentgen.permissions import words_of
from agentgen.runtime.guard.policy import Policy, grants_in
from harness.machine import REPO
from harness.model import Call

MAIN = REPO / "generator/agentgen/runtime/main.py"

FILES = {
    "a.txt": "alpha\n",
    "b.txt": "beta\n",
    "src/app.py": "VALUE = 1\n",
    "test_app.py": "def test_value():\n    assert open('src/app.py').read() == 'VALUE = 1\\n'\n",
    ".gitignore": "build/\n__pycache__/\n*.local\n",
}
PATCH = r"printf -- '--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-alpha\n+omega\n'"
# Each changes a project made by `fill`; a test checks that.
WRITES = [
    "echo x > a.txt",
    "echo x >> a.txt",
    "echo x > new.txt",
    ": > a.txt",
    "cat > a.txt <<'EOF'\nit's new\nEOF",
    "echo x | tee a.txt",
    "sed -i s/alpha/omega/ a.txt",
    "perl -pi -e s/alpha/omega/ a.txt",
    """awk 'BEGIN { print "x" > "a.txt" }'""",
    """python3 -c 'open("a.txt", "w").write("x")'""",
    "cp b.txt a.txt",
    "mv a.txt c.txt",
    "mv src lib",
    "rm a.txt",
    "rm -r src && mkdir src",
    "rm settings.local",
    "mkdir docs",
    "touch a.txt",
    "truncate -s 0 a.txt",
    "dd if=/dev/zero of=a.txt count=1",
    "ln -s a.txt link",
    "chmod +x a.txt",
    "chmod 700 src",
    "install b.txt a.txt",
    "sort -o a.txt b.txt",
    "gzip a.txt",
    "tar cf all.tar src",
    "find src -name '*.py' -delete",
    "echo a.txt | xargs rm",
    "(cd src && echo x > app.py)",
    "echo $(echo x > a.txt)",
    "sh -c 'echo x > a.txt'",
    'echo x > "$PWD/a.txt"',
    "git log > log.txt",
    "git diff --output=a.txt",
    f"{PATCH} | git apply",
    "git add b.txt",
    "git commit -am change",
    "git checkout b.txt",
    "git checkout -b other",
    "git stash",
    "git reset --hard",
    "git clean -fdx",
    "git tag v1",
    "git config core.editor vi",
]


def fill(machine):
    """A committed project, with one uncommitted change and one ignored file."""
    machine.write(FILES)
    machine.commit()
    machine.write({"b.txt": "beta, edited\n", "settings.local": "mine\n"})


def snapshot(*roots):
    """Names, modes, contents and files' times, the git folder included."""
    found = {}
    for path in (path for root in roots for path in [root, *root.rglob("*")]):
        info = path.lstat()
        is_file = stat.S_ISREG(info.st_mode)
        found[str(path)] = (info.st_mode, is_file and (info.st_mtime_ns, path.read_bytes()))
    return found


def policy(root="/project", tools="", ask="", deny="", shell="writable"):
    rules = {"tools": words_of(tools), "ask": words_of(ask), "deny": words_of(deny)}
    grants = grants_in({"shell": shell, **rules})
    return Policy("x", grants, os.path.realpath(os.path.join(root, ".agentgen")), str(root))


def definition(**fields):
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
    return f"---\ndescription: Use in tests.\n{''.join(lines)}---\nDo as you are told.\n"


def generate(machine, *options, **agents):
    machine.write({f"agents/base-{name}.md": text for name, text in agents.items()})
    machine.agentgen("generate", *options, check=True)


def no_namespaces():
    """Run a program where namespaces are refused, as in a default container. Landlock is left."""
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all "$@"'
    return ("unshare", "--user", "--map-root-user", "sh", "-c", forbid, "sh")


# A seccomp filter under which landlock_create_ruleset (444) fails with ENOSYS (38).
WITHOUT_LANDLOCK = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0
assert prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


def no_confinement(machine):
    """Run a program where namespaces are refused and the kernel has no Landlock either."""
    return (*no_namespaces(), "python3", "-c", WITHOUT_LANDLOCK)


class Session:
    """Scripts the model: a conversation whose prompt holds `job:NAME` makes that job's calls."""

    def __init__(self, model, **jobs):
        self.model, self.jobs = model, jobs
        model.requests.clear()
        model.script = self.reply

    def reply(self, request):
        for name, calls in self.jobs.items():
            if f"job:{name}." in request.prompt and request.tools and request.turn < len(calls):
                call = calls[request.turn]
                return call() if callable(call) else call
        return "done"

    def last(self, job):
        asked = [r for r in self.model.requests if f"job:{job}." in r.prompt and r.tools]
        return max(asked, key=lambda request: request.turn)

    def has_results(self, job, count):
        asked = (r for r in list(self.model.requests) if f"job:{job}." in r.prompt)
        return any(len(request.results) >= count for request in asked)

    def results(self, job):
        return self.last(job).results


class Claude:
    """How each host spells a call."""

    name = "claude"
    unanswered = "`ask: "  # In the result of a call that the user was to be asked about.

    def bash(command):
        return Call("Bash", {"command": command})

    def read(path):
        return Call("Read", {"file_path": str(path)})

    def write(path):
        return Call("Write", {"file_path": str(path), "content": "written\n"})

    def grep(pattern, **more):
        return Call("Grep", {"pattern": pattern, "output_mode": "content", **more})

    def glob(pattern):
        return Call("Glob", {"pattern": pattern})

    def agent(name, job, /, **more):
        given = {"description": "d", "prompt": f"job:{job}.", "subagent_type": name}
        return Call("Agent", given | (more or {"run_in_background": False}))

    def run(machine, job, *args, **options):
        allow = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash,Monitor")
        return machine.claude(f"job:{job}.", *allow, *args, **options)


class OpenCode:
    name = "opencode"
    unanswered = "rejected permission"

    def bash(command):
        return Call("bash", {"command": command, "description": "d"})

    def read(path):
        return Call("read", {"filePath": str(path)})

    def write(path):
        return Call("write", {"filePath": str(path), "content": "written\n"})

    def grep(pattern, **more):
        return Call("grep", {"pattern": pattern, **more})

    def glob(pattern):
        return Call("glob", {"pattern": pattern})

    def agent(name, job):
        return Call("task", {"description": "d", "prompt": f"job:{job}.", "subagent_type": name})

    def run(machine, job, *args, **options):
        return machine.opencode(f"job:{job}.", *args, **options)

    def configure(machine, **settings):
        """The user's config. A question that nobody answers then leaves the run going."""
        path = machine.home / ".config/opencode/opencode.json"
        # Snapshots would have the host itself write to the git folder.
        fixed = {"experimental": {"continue_loop_on_deny": True}, "snapshot": False}
        path.write_text(json.dumps(json.loads(path.read_text()) | fixed | settings))


class OpenCode2(OpenCode):
    """Call `machine.use_opencode_2()` first."""

    unanswered = "cannot ask the user"

    def bash(command, **more):
        return Call("shell", {"command": command, **more})

    def read(path):
        return Call("read", {"path": str(path)})

    def write(path):
        return Call("write", {"path": str(path), "content": "written\n"})

    def agent(name, job):
        return Call("subagent", {"description": "d", "prompt": f"job:{job}.", "agent": name})


class Copilot:
    name = "copilot"
    unanswered = "`ask: "

    def bash(command, **more):
        return Call("bash", {"command": command, "description": "d", **more})

    def read(path):
        return Call("view", {"path": str(path)})

    def write(path):
        return Call("create", {"path": str(path), "file_text": "written\n"})

    def patch(*lines):
        """What a GPT model has in place of `create` and `edit`."""
        return Call("apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch\n"]))

    def grep(pattern, **more):
        return Call("grep", {"pattern": pattern, "output_mode": "content", **more})

    def glob(pattern):
        return Call("glob", {"pattern": pattern})

    def agent(name, job, /, **more):
        given = {"description": "d", "prompt": f"job:{job}.", "agent_type": name, "name": job}
        return Call("task", given | {"mode": "sync"} | more)

    def run(machine, job, *args, **options):
        """With --agent, only its guarded twin has the tools that need the guard."""
        twins = machine.project / ".github/agentgen/agents"
        args = [f"guarded:{a}" if (twins / f"{a}.agent.md").exists() else a for a in args]
        return machine.copilot(f"job:{job}.", "--allow-all", *args, **options)


# Each version of each host. The `host` fixture runs a test once for each.
DRIVERS = {"claude": Claude, "opencode1": OpenCode, "opencode2": OpenCode2, "copilot": Copilot}


def prepared(host, machine):
    OpenCode.configure(machine)
    if host is OpenCode2:
        machine.use_opencode_2()
    if host is Copilot:
        machine.write({"agentgen.toml": 'hosts = ["copilot"]\n'})
        machine.trust()  # Elsewhere an agent goes without the tools that need the guard.
    return host
