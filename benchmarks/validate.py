"""`validate` beside agnix, on hand-written agents for both hosts."""

import os

import workloads
from measure import Command, Row, compare, ms

TARGETS = {6: None, 200: 1, 2000: 10}


def _beside_agnix(what, machine, target=None, runs=9):
    peer = Command([*workloads.agnix(), "."], machine.project, machine.env, exits=(0, 1))
    a, b = compare(workloads.ours(machine, "validate", exits=(0, 1)), peer, runs=runs)
    ratio = b.seconds / a.seconds
    goal = (f"{target}x", ratio >= target) if target else ()
    return a, Row(
        what, ms(a.seconds), f"agnix {ms(b.seconds)}", f"{ratio:.{1 if ratio >= 1 else 2}f}x", *goal
    )


def run():
    for count, target in TARGETS.items():
        with workloads.scratch() as machine:
            machine.write(workloads.hand_written(count))
            what = f"`validate`, {count:,} agents"
            last, row = _beside_agnix(what, machine, target, runs=3 if count > 200 else 9)
            yield row
    with workloads.scratch() as machine:
        machine.write(workloads.hand_written(20_000))
        [large] = compare(workloads.ours(machine, "validate"), runs=3)
        growth = large.seconds / last.seconds
        against = f"2,000 agents {ms(last.seconds)}"
        row = "`validate`, 20,000 agents", ms(large.seconds), against, f"{growth:.1f}x as long"
        yield Row(*row, "at most 12x", growth <= 12)
    with workloads.scratch() as machine:
        workloads.made_by_init(machine, 200)
        yield _beside_agnix("`validate`, 200 definitions and their output", machine, 1)[1]
    if corpus := os.environ.get("CORPUS"):
        with workloads.scratch() as machine:
            count = workloads.add_corpus(machine, corpus)
            yield _beside_agnix(f"`validate`, {count} public agent files", machine)[1]
