"""Reads a task file, or another tool's plan, into tasks, with all that is wrong with it."""

from __future__ import annotations

from collections.abc import Collection

from .checks import check_agents
from .model import Plan, Problem
from .reading import load_text, needs_draft, read_file
from .ticks import tick

__all__ = ["Plan", "Problem", "check_agents", "load", "load_text", "needs_draft", "tick"]


def load(path: str, known_agents: Collection[str] | None = None, tag: str | None = None) -> Plan:
    """Never raises for a bad file: the tasks are fit to run only if `problems` is empty."""
    plan = read_file(path, tag)[0]
    if known_agents is not None:
        check_agents(plan, known_agents)
    plan.problems.sort(key=lambda problem: problem.line or 0)
    return plan
