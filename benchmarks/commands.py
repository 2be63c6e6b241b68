"""The other commands, beside the peer that does the same job, or else a bare Python start."""

import os
import sys
from pathlib import Path

import workloads
from measure import Command, Row, compare, ms

HOOKS = "repos:\n- repo: meta\n  hooks: [{id: identity, files: ^$}]\n"
GENERATED = (".claude", ".opencode", ".agentgen")


def _row(what, mine, name, other, runs=5):
    a, b = compare(mine, other, runs=runs)
    ratio = b.seconds / a.seconds
    text = f"{ratio:.1f}x" if name == "rulesync" else f"{1 / ratio:.1f}x as long"
    return Row(what, ms(a.seconds), f"{name} {ms(b.seconds)}", text)


def _peer(machine, *args, **options):
    argv = [*workloads.rulesync(), *args, *(("-f", "subagents") if args != ("init",) else ())]
    return Command(argv, machine.project, machine.env, **options)


def _python(machine):
    return Command([sys.executable, "-c", ""], machine.project, machine.env)


def _import(label, machine):
    mine = workloads.ours(
        machine, "import", before=workloads.deleting(machine, "agents"), exits=(0, 1)
    )
    # rulesync imports one host a run, so it does about half the work.
    clean = workloads.deleting(machine, ".rulesync")
    theirs = _peer(machine, "import", "-t", "claudecode", before=clean, exits=(0, 1))
    return _row(f"`import`, {label}", mine, "rulesync", theirs)


def run():
    with workloads.scratch() as mine, workloads.scratch() as theirs:
        init = workloads.ours(mine, "init", before=workloads.deleting(mine, "agents", *GENERATED))
        peer = _peer(theirs, "init", before=workloads.deleting(theirs, ".rulesync"))
        yield _row("`init`, which also generates", init, "rulesync", peer)
    for count in (6, 200, 2000):
        label = f"{count:,} agents"
        with workloads.scratch() as mine, workloads.scratch() as theirs:
            mine.write({".pre-commit-config.yaml": HOOKS})
            workloads.made_by_init(mine, count)
            mine.commit()
            theirs.write(workloads.rulesync_sources(count))
            generate = _peer(theirs, "generate", "-t", "claudecode,opencode")
            theirs.run(*generate.argv, check=True)
            check = generate._replace(argv=[*generate.argv, "--check"])
            yield _row(f"`check`, {label}", workloads.ours(mine, "check"), "rulesync", check)
            yield _row(f"`audit`, {label}", workloads.ours(mine, "audit"), "Python", _python(mine))
            tools = Path(sys.executable).parent
            env = {**mine.env, "PATH": f"{tools}:{mine.env['PATH']}"}
            hook = Command([tools / "pre-commit", "run"], mine.project, env)
            without = hook._replace(env={**env, "SKIP": "agentgen"})
            yield _row(f"pre-commit, {label}", hook, "without the hook", without)
        with workloads.scratch() as machine:
            machine.write(workloads.hand_written(count))
            yield _import(f"{label} on two hosts", machine)
    if corpus := os.environ.get("CORPUS"):
        with workloads.scratch() as machine:
            yield _import(f"{workloads.add_corpus(machine, corpus)} public agent files", machine)
