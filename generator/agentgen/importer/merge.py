"""One definition from the same agent's files for several hosts."""

from functools import cache

from agentgen import tools
from agentgen.hosts import HOSTS
from agentgen.model.adoption import Adoption
from agentgen.permissions import common
from agentgen.runtime.rules import Grants, Rule


def merge_twins(adoptions: list[Adoption]) -> list[Adoption]:
    """Files for different hosts with the same name and prompt are one agent."""
    kept = []
    first_of: dict[tuple[str, str], Adoption] = {}
    order = list(HOSTS)
    for adoption in sorted(adoptions, key=lambda each: order.index(each.hosts[0])):
        twin = first_of.setdefault((adoption.name, adoption.original.body.strip()), adoption)
        if adoption.hosts[0] in twin.hosts:
            kept.append(adoption)
        else:
            _merge(twin, adoption)
    return kept


def _merge(first: Adoption, second: Adoption) -> None:
    """Fold `second` into `first`, whose host comes earlier in the table."""
    host, where = HOSTS[second.hosts[0]], second.original.path
    first.entries += second.entries
    first.folder = second.folder
    first.why_host_bound = first.why_host_bound or second.why_host_bound
    first.findings += second.findings
    first.comments += second.comments
    first.fields[host.NAME] = second.fields[host.NAME]
    model = second.fields.get("model")
    if model and host.model_problem(model):
        first.lose(f"the model {model} in {where}, which {host.TITLE} cannot use")
    elif model:
        first.fields[host.NAME]["model"] = model
    description = second.original.fields.get("description")
    if description and description != first.fields["description"]:
        first.lose(f"the other description, in {where}: {description}", "description")
    both = common(first.grants, _with_foreign_tools(second.grants, first.grants, host.TOOLS))
    for adoption in (first, second):
        lost = ", ".join(_lost(adoption.grants, both, host.TOOLS))
        if lost:
            granter = adoption.original.path
            first.lose(f"{lost}, which only {granter} granted; add back what is meant")
    first.grants = both


@cache
def _with_foreign_tools(grants: Grants, first: Grants, its_tools: frozenset[str]) -> Grants:
    """Add the first agent's tools that this host lacks, since its file could not grant them."""
    foreign = []
    for tool in first.names:
        undoes_a_limit = not all(map(grants.has, tools.SIDE_DOORS.get(tool, ())))
        if tool in tools.KNOWN and tool not in its_tools and not undoes_a_limit:
            foreign.append(Rule(tool))
    return grants._replace(tools=(*grants.tools, *foreign))


@cache
def _lost(before: Grants, after: Grants, shared_tools: frozenset[str]) -> tuple[str, ...]:
    lost = [tool for tool in sorted(shared_tools) if before.has(tool) and not after.has(tool)]
    if before.everything and not after.everything:
        lost.append("MCP tools")
    for rule in after.limits:
        if rule in before.limits:
            continue
        if rule.pattern:
            lost.append(f"what {rule} limits")
        elif rule in after.ask:
            lost.append(f"{rule} without asking")
    return tuple(lost)
