"""Who can do what on each host, and what enforces each limit."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Literal, NamedTuple

from agentgen import claims, conflict_markers, discover, files, hosts, markers, tools
from agentgen.findings import Rejected, has_errors
from agentgen.hosts import HOSTS
from agentgen.model.health import GuardState
from agentgen.model.limits import Enforcer, Limit, limit_of
from agentgen.model.reading import Context, Reading
from agentgen.plan import find_merge_conflicts, plan
from agentgen.project import Project
from agentgen.render import render
from agentgen.runtime.guard import confine, policy
from agentgen.runtime.names import CONFIG, SUPPORT
from agentgen.runtime.rules import ALLOW, READING, SHELLS, WRITING, Grants, Rule
from agentgen.targets import project_targets

HeldBy = Enforcer | Literal["not enforced"]

ABILITIES: dict[str, tuple[str, ...]] = {
    "reads": READING,
    "writes": WRITING,
    "shell": SHELLS,
    "web": tools.WEB,
    "mcp": (),
    "starts_agents": ("Agent", "Workflow"),
}

_UNCONFINED = "each is refused, or asked about where the host can tell that a person answers"
_HIDDEN_READS = (
    "the sandbox hides matching paths from the shell, but not copies of them, as in git's history, "
    "nor matches of a pattern such as *.key outside the project"
)


class Cell(NamedTuple):
    access: str  # One of yes, no, limited, asks, read-only, via shell and via agents.
    enforced_by: HeldBy | None  # None where there is no limit.
    why: str
    condition: str | None = None  # What `enforced_by` depends on and `audit` cannot verify.


class Row(NamedTuple):
    agent: str
    host: str
    path: str
    source: str | None
    abilities: dict[str, Cell]  # Empty if the host does not load the agent.
    problems: list[str]


def audit(project: Project) -> list[Row]:
    """Judges the files on disk, since they are what the hosts read.

    Raises Rejected if a definition or a generated file has an unresolved merge conflict.
    """
    conflicts = [finding for finding in project.findings if finding.code == conflict_markers.CODE]
    conflicts += find_merge_conflicts(project.root, project_targets())
    if conflicts:
        raise Rejected(*conflicts)
    found = discover.in_project(project.root)
    context = Context(project.config.tools, found.settings)
    sources = {}
    for agent in project.agents:
        for host in agent.hosts:
            sources[host, HOSTS[host].name_of(agent.path)] = agent.source
    stale = _stale_paths(project)
    guard_state = cache(lambda host: _guard_state(project, host, stale))

    rows = []
    for entry in found.entries:
        if entry.absorbed:
            continue
        reading = discover.read(entry, context)
        row = _as_the_host_reads_it(reading)
        if markers.is_marked(entry.text):
            row = row._replace(source=sources.get((entry.host, reading.name)))
            policy_path = policy.path_of(SUPPORT, entry.host, reading.name)
            grants = _stored_grants(project.root, policy_path)
            if grants and reading.grants:
                cells = dict(_cells(grants, entry.host, guard_state(entry.host)))
                if cells["reads"].enforced_by == "guard" and cells["shell"].access != "no":
                    cells["reads"] = _qualify_hidden_reads(cells["reads"], project.root, grants)
                row = row._replace(abilities=cells)
            if row.source is None or not stale.isdisjoint((entry.path, policy_path)):
                row.problems.append("it no longer matches a definition; run `agentgen check`")
        rows.append(row)
    return sorted(rows, key=lambda row: (row.agent.rpartition("/")[2].casefold(), row.host))


def _as_the_host_reads_it(reading: Reading) -> Row:
    entry = reading.entry
    cells = dict(_cells(reading.grants, entry.host, None)) if reading.grants else {}
    for ability, why in _ignored_patterns(reading).items():
        if cells[ability].access == "yes":
            cells[ability] = Cell("yes", "not enforced", why)
    problems = [finding.message for finding in reading.findings if finding.severity == "error"]
    if reading.caveat:
        problems.append(reading.caveat)
    return Row(reading.name or entry.name, entry.host, entry.path, None, cells, problems)


def _ignored_patterns(reading: Reading) -> dict[str, str]:
    """By ability, what to say of the patterns that the host drops."""
    title = HOSTS[reading.entry.host].TITLE
    found = {}
    for ability, names in ABILITIES.items():
        ignored = [str(rule) for rule in reading.ignored if rule.tool in names]
        if ignored:
            found[ability] = f"in a subagent, {title} ignores the pattern in {', '.join(ignored)}"
    return found


def _stored_grants(root: str, path: str) -> Grants | None:
    """The policy that the guard holds an agent to, which says more than the agent's file can."""
    try:
        return policy.grants_in(json.loads(files.read_text(root, path)))
    except (Rejected, ValueError, LookupError, TypeError, AttributeError):
        return None


def _stale_paths(project: Project) -> set[str]:
    if not project.agents:
        return set()
    targets = project_targets()
    found = plan(project.root, targets, render(targets, project.agents, project.config))
    changes = [change for change in found.changes if not change.personal]
    if has_errors(project.findings):
        # A file that differs may only lack the invalid definitions. One that is missing is stale.
        changes = [change for change in changes if change.old is None]
    return {change.path for change in changes} | {conflict.path for conflict in found.conflicts}


def _guard_state(project: Project, host: str, stale: set[str]) -> GuardState:
    if has_errors([finding for finding in project.findings if finding.path == CONFIG]):
        return GuardState(f"the guard's files cannot be checked while {CONFIG} has an error")
    if not project.agents:
        return GuardState("no valid definition is left to check the guard's files against")
    examiner = hosts.examiner(host)
    parts = [f"{HOSTS[host].FOLDER}/{name}" for name in examiner.GUARD_FILES]
    for path in sorted(stale):
        if path.startswith((f"{SUPPORT}/runtime/", *parts)):
            return GuardState(f"{path} is stale or edited, so run `agentgen generate`")
    state = examiner.guard_state(project.root)
    if not state.why_absent and confine.method() is None:
        return state._replace(why_unconfined=f"nothing confines here. {confine.probe().fix}")
    return state


def _held_by(limit: Limit, host: str, guard: GuardState | None) -> HeldBy:
    """`guard` is None for a hand-written agent, whose limits are those that its host reads."""
    if guard is None:
        return "host"
    enforcer = HOSTS[host].ENFORCES.get(limit)
    if enforcer is None or (guard.why_absent and enforcer != "host"):
        return "not enforced"
    if enforcer == "os" and guard.why_unconfined:
        return "guard"
    return enforcer


@cache
def _cells(grants: Grants, host: str, guard: GuardState | None) -> Mapping[str, Cell]:
    cells = {}
    for ability, names in ABILITIES.items():
        held = _held_tools(grants, host, names)
        cells[ability] = _cell(grants, held, host, guard) if held else _lacking(grants, host, guard)
    if cells["shell"].access != "no":
        cells |= _through_the_shell(grants, cells, host, guard)
    if guard and not guard.why_absent:
        cells["starts_agents"] = _less_the_refused(cells["starts_agents"], grants, host)
    writes = cells["writes"]
    if writes.enforced_by in ("host", "guard") and cells["starts_agents"].access == "yes":
        why = f"{writes.why}, but it can start agents that write"
        cells["writes"] = Cell("via agents", "not enforced", why)
    if guard and guard.condition:
        for ability in _list_guard_dependent_abilities(cells):
            cells[ability] = cells[ability]._replace(condition=guard.condition)
    return cells


def _list_guard_dependent_abilities(cells: Mapping[str, Cell]) -> list[str]:
    abilities = [name for name, cell in cells.items() if cell.enforced_by in ("guard", "os")]
    # Without the guard, a restricted shell can write even if the host denies the editing tools.
    if "shell" in abilities and cells["writes"].enforced_by == "host":
        abilities.append("writes")
    return abilities


def _less_the_refused(cell: Cell, grants: Grants, host: str) -> Cell:
    granted = [rule for rule in grants.tools + grants.ask if rule.covers("Agent")]
    never = HOSTS[host].NEVER_STARTED
    refused = [str(rule) for rule in granted if (rule.pattern or "").lower() in never]
    if not refused:
        return cell
    why = f"the host's own agents would escape its limits, so {', '.join(refused)} is refused"
    if len(refused) == len(granted):
        return Cell("no", "guard", why)
    return cell._replace(why=f"{cell.why}; {why}")


def _held_tools(grants: Grants, host: str, names: tuple[str, ...]) -> list[str]:
    """Which of an ability's tools the agent has. The ability with no names is MCP."""
    if names:
        return [name for name in names if name in HOSTS[host].TOOLS and grants.has(name)]
    if grants.everything:
        return ["mcp__*"] if grants.has("mcp__*") else []
    return [name for name in grants.names if tools.is_mcp(name)]


def _lacking(grants: Grants, host: str, guard: GuardState | None) -> Cell:
    """Beside `tools: all`, a host may offer a denied tool and leave the refusal to the guard."""
    held_by = _held_by(Limit.EXCEPTIONS, host, guard) if grants.everything else "host"
    why = "not granted" if held_by == "host" else _with_reason("denied", guard)
    return Cell("no", held_by, why)


def _cell(grants: Grants, held: list[str], host: str, guard: GuardState | None) -> Cell:
    limits = [rule for rule in grants.limits if _bears_on(rule, held)]
    if not limits:
        return Cell("yes", None, "tools: all" if grants.everything else ", ".join(held))
    why = _describe(grants, limits)
    enforcers = {_enforcer(grants, rule, host, guard) for rule in limits}
    access = _access(grants, limits)
    if enforcers == {"host"}:
        return Cell(access, "host", why)
    weakest: HeldBy = "not enforced" if "not enforced" in enforcers else "guard"
    return Cell(access, weakest, _with_reason(why, guard))


def _access(grants: Grants, limits: list[Rule]) -> str:
    return "asks" if all(_kind(grants, rule) == Limit.ASK for rule in limits) else "limited"


def _enforcer(grants: Grants, rule: Rule, host: str, guard: GuardState | None) -> HeldBy:
    held_by = _held_by(_kind(grants, rule), host, guard)
    if guard and held_by == "host" and rule.is_partial:
        return "not enforced" if guard.why_absent else "guard"
    return held_by


def _kind(grants: Grants, rule: Rule) -> Limit:
    if rule.pattern is not None:
        return limit_of(rule)
    return Limit.EXCEPTIONS if rule in grants.deny else Limit.ASK


def _describe(grants: Grants, limits: list[Rule]) -> str:
    clauses = []
    for word, written in (("only", grants.tools), ("asks for", grants.ask), ("never", grants.deny)):
        listed = [str(rule) for rule in written if rule in limits]
        if listed:
            clauses.append(f"{word} {', '.join(listed)}")
    return "; ".join(clauses)


def _bears_on(rule: Rule, held: list[str]) -> bool:
    return any(map(rule.covers, held)) or ("mcp__*" in held and tools.is_mcp(rule.tool))


def _with_reason(why: str, guard: GuardState | None) -> str:
    reason = guard and (guard.why_absent or guard.caveat)
    return f"{why}; {reason}" if reason else why


def _through_the_shell(
    grants: Grants, cells: Mapping[str, Cell], host: str, guard: GuardState | None
) -> dict[str, Cell]:
    """The cells that a shell changes: it reads unless paths are hidden, and writes unconfined."""
    changed = {}
    reached = ["reads", "writes"]
    if grants.shell == "read-only":
        changed["shell"] = _read_only(cells["shell"], host, guard)
        if changed["shell"].enforced_by != "not enforced":
            # The sandbox hides what `deny` and `ask` patterns match, and nothing else.
            is_hidden = changed["shell"].enforced_by == "os" and grants.otherwise("Read") == ALLOW
            reached = [] if is_hidden and grants.read_restrictions else ["reads"]
    for ability in reached:
        if cells[ability].access != "yes":
            why = f"{cells[ability].why}, but it has a shell"
            changed[ability] = Cell("via shell", "not enforced", why)
    return changed


def _qualify_hidden_reads(reads: Cell, root: str, grants: Grants) -> Cell:
    reason = claims.explain_shell_reads(root, grants)
    if reason:
        return Cell("via shell", "not enforced", f"{reads.why}, but {reason}")
    return reads._replace(why=f"{reads.why}; {_HIDDEN_READS}")


def _read_only(shell: Cell, host: str, guard: GuardState | None) -> Cell:
    why = "commands cannot change the project"
    if shell.access != "yes":
        why += f"; {shell.why}"
    if guard and not guard.why_absent and not guard.why_unconfined:
        why += "".join(f"; but {gap}" for gap in confine.left_open(str(confine.method())))
    if guard and guard.why_unconfined:
        why += f"; {_UNCONFINED}, since {guard.why_unconfined}"
    return Cell("read-only", _held_by(Limit.READ_ONLY_SHELL, host, guard), _with_reason(why, guard))
