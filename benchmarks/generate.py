"""`generate` in a project made by `init`, beside rulesync: from nothing, and with nothing to do."""

import workloads
from measure import Command, Row, compare, ms

TARGETS = {6: 5, 200: 6, 2000: 6, 20000: None}


def run():
    peer = [*workloads.rulesync(), "generate", "-t", "claudecode,opencode", "-f", "subagents"]
    for count, target in TARGETS.items():
        with workloads.scratch() as mine, workloads.scratch() as theirs:
            workloads.made_by_init(mine, count)
            theirs.write(workloads.rulesync_sources(count))
            for case, folders in (("cold", (".claude", ".opencode", ".agentgen")), ("warm", ())):
                a, b = compare(
                    workloads.ours(mine, "generate", before=workloads.deleting(mine, *folders)),
                    Command(
                        peer,
                        theirs.project,
                        theirs.env,
                        before=workloads.deleting(theirs, *folders),
                    ),
                    runs=9 if target else 3,
                    warm_up=bool(target),
                )
                for machine in (mine, theirs):
                    assert len(list(machine.project.glob(".*/agents/*.md"))) == 2 * count
                what, ratio = f"`generate`, {count:,} agents, {case}", b.seconds / a.seconds
                goal = (f"{target}x", ratio >= target) if target else ()
                yield Row(what, ms(a.seconds), f"rulesync {ms(b.seconds)}", f"{ratio:.1f}x", *goal)
                if folders:
                    share = a.megabytes / b.megabytes
                    sizes = f"{a.megabytes:.0f} MB", f"rulesync {b.megabytes:.0f} MB"
                    goal = ("under 50%", share < 0.5) if target else ()
                    yield Row("peak memory", *sizes, f"{share:.0%}", *goal)
