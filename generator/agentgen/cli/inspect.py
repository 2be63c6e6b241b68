"""`audit`, `doctor` and `schema`: the commands that only look."""

import json
from collections.abc import Iterator, Sequence

from agentgen import audit as auditing
from agentgen import project as projects
from agentgen import schemas
from agentgen.audit import ABILITIES, Cell, Row
from agentgen.cli.report import print_findings, say
from agentgen.findings import Rejected
from agentgen.hosts import HOSTS
from agentgen.runtime.errors import UserError
from agentgen.runtime.text import did_you_mean

_CONDITION_FOOTNOTE = (
    "*: only if the host runs hooks. A managed policy that `audit` cannot read may disable them, "
    "so run `agentgen doctor`."
)


def audit(as_json: bool) -> int:
    try:
        rows = auditing.audit(projects.load())
    except Rejected as rejected:
        print_findings(rejected.findings, "json" if as_json else "text")
        return 1
    others = {row.host: HOSTS[row.host].OTHER_READERS for row in rows}
    others = {host: text for host, text in others.items() if text}
    if as_json:
        print(json.dumps({"agents": list(map(_as_json, rows)), "other_readers": others}, indent=2))
    elif not rows:
        say("No agents here; start with `agentgen init` or `agentgen generate`.")
    else:
        say("\n".join(_table(rows)))
        say('\n"no": the host withholds the tools. Any shell can reach the network.')
        if any(cell.condition for row in rows for cell in row.abilities.values()):
            say(_CONDITION_FOOTNOTE)
        if reasons := [line for row in rows for line in _reasons(row)]:
            say("\n" + "\n".join(reasons))
        for text in others.values():
            say(f"\n{text}")
    return 0


def _as_json(row: Row) -> dict[str, object]:
    return {**row._asdict(), "abilities": {k: cell._asdict() for k, cell in row.abilities.items()}}


def _table(rows: Sequence[Row]) -> Iterator[str]:
    head = ["agent", "host", *(name.replace("_", " ").replace("mcp", "MCP") for name in ABILITIES)]
    lines = [[*head, "from"]]
    for row in rows:
        cells = [_short(cell) for cell in row.abilities.values()]
        cells = cells or ["not loaded", *["-"] * (len(ABILITIES) - 1)]
        lines.append([" ".join(row.agent.split()), row.host, *cells, row.source or row.path])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(map(str.ljust, line, widths)).rstrip()


def _is_withheld(cell: Cell) -> bool:
    return (cell.access, cell.enforced_by) == ("no", "host")


def _short(cell: Cell) -> str:
    is_plain = cell.enforced_by is None or _is_withheld(cell) or cell.access.startswith("via")
    footnote = "*" if cell.condition else ""
    return cell.access + footnote if is_plain else f"{cell.access} ({cell.enforced_by}{footnote})"


def _reasons(row: Row) -> Iterator[str]:
    for name, cell in row.abilities.items():
        if cell.enforced_by and not _is_withheld(cell):
            by = "" if cell.enforced_by == "not enforced" else "enforced by the "
            enforcer = "operating system" if cell.enforced_by == "os" else cell.enforced_by
            condition = f" if {cell.condition}" if cell.condition else ""
            yield f"{row.agent} ({row.host}), {name}: {cell.why} [{by}{enforcer}{condition}]"
    for problem in row.problems:
        yield f"{row.agent} ({row.host}): {problem}"


def doctor() -> int:
    from agentgen.doctor import examine

    failed = False
    for status, message in examine(projects.load()):
        say(f"{status:8}{message}")
        failed |= status == "problem"
    return 1 if failed else 0


def schema(name: str | None) -> int:
    if name is not None and name not in schemas.NAMES:
        fix = did_you_mean(name, schemas.NAMES) or f"; choose from {', '.join(schemas.NAMES)}"
        raise UserError(f'no schema is named "{name}"{fix}')
    found = schemas.load(name) if name else {name: schemas.load(name) for name in schemas.NAMES}
    print(json.dumps(found, indent=2))
    return 0
