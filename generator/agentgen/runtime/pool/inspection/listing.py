"""`pool list`: the project's runs, with the latest first."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from typing import Any

from ...errors import UserError
from ...text import printable
from .. import findings, report, store
from ..wording import brief, shown
from . import runs


def main(args: Namespace, project: str) -> int:
    branches = runs.Branches(project)
    rows = [_row(run, project, branches) for run in store.Run.all(project, args.signal_dir)]
    if args.json:
        print(json.dumps(rows, indent=2))
    elif rows:
        print(_table([("RUN", "STATE", "TASKS", "WORK", "FILE"), *map(_cells, rows)]))
    else:
        print(f"There are no runs; start one with `{args.program} run FILE`.")
    return 0


def _row(run: store.Run, project: str, branches: runs.Branches) -> dict[str, Any]:
    try:
        _, scheduler, definition = runs.load(run, project)
    except (UserError, OSError) as error:
        return {"run": run.id, "state": "damaged", "reason": str(error)}
    tip = branches.of(run).get(run.branch) if findings.has_landed(scheduler) else None
    kept = report.unmerged(scheduler)
    return {
        "run": run.id,
        "state": report.state(scheduler, run.is_live()),
        "file": os.path.join(definition.project, definition.source),
        "total": len(scheduler.progress),
        **{name: scheduler.counts[name] for name in ("done", "failed", "skipped")},
        "objections": [one.task.id for one in findings.objections(scheduler)],
        "failed_at_the_end": findings.list_final_failures(scheduler),
        "cost": round(scheduler.cost, 6),
        "branch": run.branch if tip else None,
        "merged": branches.is_merged(tip) if tip else None,
        "unmerged": [one for one in kept if one in branches.of(run) or os.path.exists(one)],
    }


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    if row["state"] == "damaged":
        return row["run"], "damaged", "", "", brief(row["reason"], 100)
    work = []
    if row["branch"]:
        work.append("merged" if row["merged"] else "to merge")
    if row["unmerged"]:
        work.append(f"{len(row['unmerged'])} kept")
    return row["run"], row["state"], _tasks(row), ", ".join(work) or "-", shown(row["file"])


def _tasks(row: dict[str, Any]) -> str:
    parts = [f"{row['done']}/{row['total']} done"]
    if row["failed"]:
        parts.append(f"{row['failed']} failed")
    if row["objections"] or row["failed_at_the_end"]:
        parts.append("not passing")
    if row["cost"]:
        parts.append(f"${row['cost']:.2f}")
    return ", ".join(parts)


def _table(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return printable("\n".join(lines))
