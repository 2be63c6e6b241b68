"""Findings and changes, for people and for programs."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from agentgen.findings import Finding
from agentgen.runtime.text import printable


def say(text: str) -> None:
    print(printable(text))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_findings(
    findings: Iterable[Finding], form: str = "text", every_note: bool = False
) -> None:
    ordered = sorted(findings, key=lambda finding: finding[:2])
    if form == "json":
        rows = [{**finding._asdict(), "severity": finding.severity} for finding in ordered]
        print(json.dumps({"findings": rows}, indent=2))
    elif ordered and form == "github":
        say("\n".join(map(_annotation, ordered)))
    elif ordered:
        say("\n".join(map(_line, ordered if every_note else _with_notes_summed_up(ordered))))


def _with_notes_summed_up(findings: list[Finding]) -> list[Finding]:
    """Keep each note once, at the end, with the number of times that it recurs."""
    summed = []
    alike: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.severity == "note":
            alike.setdefault(finding.message, []).append(finding)
        else:
            summed.append(finding)
    for first, *others in alike.values():
        more = f" (and {len(others):,} more like it)" if others else ""
        summed.append(first._replace(message=first.message + more))
    return summed


def tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(count(counts[name], name) for name in ("error", "warning", "note"))


def _line(finding: Finding) -> str:
    text = f"{finding.path}:{finding.line}: {finding.severity} {finding.code}: {finding.message}"
    return text.replace("\n", "\n    ")


def _annotation(finding: Finding) -> str:
    """https://docs.github.com/en/actions/reference/workflows-and-actions/workflow-commands"""
    data = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
    path = finding.path.translate(data).replace(":", "%3A").replace(",", "%2C")
    level = "notice" if finding.severity == "note" else finding.severity
    place = f"file={path},line={finding.line},title={finding.code}"
    return f"::{level} {place}::{finding.message.translate(data)}"
