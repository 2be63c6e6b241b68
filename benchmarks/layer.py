"""What a read-only shell adds to a command after a large build, and without the private layer."""

import tempfile
from pathlib import Path

import guard

from harness.machine import Machine  # isort: skip

FILL = "for n in $(seq 200); do mkdir -p {0}/$n; (cd {0}/$n; seq -f %g.o 100 | xargs touch); done"
OBJECTS, BUILD, PACKAGES = (FILL.format(folder) for folder in ("src", "build", "node_modules"))
# Each case: what it is, the method, what git ignores, the user's command and the agent's.
CASES = [
    ("20,000 built files under `*.o`", "namespaces", "*.o", OBJECTS, OBJECTS),
    ("20,000 built files under `build/**`", "namespaces", "build/**", "true", BUILD),
    (
        "20,000 reinstalled files in node_modules",
        "namespaces",
        "node_modules",
        PACKAGES,
        f"rm -r node_modules; {PACKAGES}",
    ),
    ("bubblewrap", "bubblewrap", "node_modules\ndist", PACKAGES, "true"),
    ("Landlock", "landlock", "node_modules\ndist", PACKAGES, "true"),
]


def prepare(machine, method, ignored, users, agents):
    qa = f"---\ndescription: Use to measure.\n{guard.AGENTS['qa']}\n---\nWork.\n"
    machine.write({"agents/base-qa.md": qa, ".gitignore": f"{ignored}\n", "package.json": "{}"})
    machine.agentgen("generate", check=True)
    machine.commit()
    machine.run("sh", "-c", users, check=True)
    confine = ("python3", machine.launcher, "guard", "confine", "s", machine.project)
    shell = (*confine, "sh", "-c")
    assert not machine.run(*shell, agents, check=True).stderr
    assert int(machine.run(*shell, "find . -name '*.o' | wc -l").stdout) == 20_000
    record = machine.home / ".cache/agentgen/confinement"
    record.write_text(record.read_text().replace("namespaces", method, 1))


def run():
    for what, *case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            machine = Machine(Path(folder).resolve())
            prepare(machine, *case)
            for title, measure in (("Claude Code", guard.claude), ("OpenCode", guard.opencode)):
                yield guard.row(f"{title}: {what}", *measure(machine, "qa", "Bash"), 6)
