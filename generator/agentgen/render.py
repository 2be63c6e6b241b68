"""The files that a set of agents should give. Nothing here reads or writes the project."""

from collections.abc import Iterator, Mapping, Sequence

from agentgen import hosts, stamp
from agentgen.config import Config
from agentgen.findings import Finding, Rejected
from agentgen.hosts import HOSTS, common
from agentgen.markers import marker
from agentgen.model.agent import Agent
from agentgen.model.limits import narrow
from agentgen.model.output import Order, Output, Target, Wanted
from agentgen.runtime.guard.policy import build_key
from agentgen.runtime.pool.settings import DEFAULTS_FILE, DEFAULTS_FORMAT
from agentgen.texts import json_text

_GITIGNORE = """\
# Teammates need these, even where a pattern of the project's matches them.
!/*.json
!/*.sh
!/version
__pycache__/
/runs/
"""


def render(targets: Sequence[Target], agents: Sequence[Agent], config: Config) -> Wanted:
    """Raises Rejected if two different files would go to one path."""
    used = [target for target in targets if target.host in config.hosts]
    by_folder = {
        target.folder: [
            _enforceable(one, target.host) for one in agents if target.host in one.hosts
        ]
        for target in used
    }
    outputs: dict[str, Output] = {}
    for target in {target.support: target for target in used}.values():
        sharing = {one.host: by_folder[one.folder] for one in used if one.support == target.support}
        for output in _support_files(target, sharing, config):
            _add(outputs, target, output)

    imported: dict[str, str] = {}
    for target in used:
        own = by_folder[target.folder]
        order = Order(target, own, config.guide, config.has_pool, config.source)
        # Two short loops run faster than one that does both jobs.
        for output in list(hosts.writer(target.host).files(order)):
            _add(outputs, target, output)
        for agent in own:
            imported.update(agent.imported)
    return Wanted(outputs, by_folder, imported)


def _enforceable(agent: Agent, host: str) -> Agent:
    grants = narrow(agent.grants, HOSTS[host].ENFORCES, HOSTS[host].TOOLS).grants
    return agent if grants is agent.grants else agent._replace(grants=grants)


def _add(outputs: dict[str, Output], target: Target, output: Output) -> None:
    sealed = output.sealed(target.origin)
    first = outputs.setdefault(output.path, sealed)
    if first is not sealed and first.text != sealed.text:
        message = "two different files would be generated here; rename one of their definitions"
        raise Rejected(Finding(output.path, 1, "conflict", message))


def _support_files(
    target: Target, agents_by_host: Mapping[str, Sequence[Agent]], config: Config
) -> Iterator[Output]:
    """Yield the files that the installed runtime reads, and the version that wrote them."""
    policies = {
        build_key(host, name): text
        for host, agents in agents_by_host.items()
        for name, text in hosts.writer(host).list_policies(agents).items()
    }
    if policies:
        yield common.render_policies(target, policies)
    yield stamp.output(target)
    yield Output(f"{target.support}/.gitignore", f"# {marker()}\n{_GITIGNORE}")
    # A script with CRLF line ends does not run.
    yield Output(f"{target.support}/.gitattributes", f"# {marker()}\n* text=auto eol=lf\n")
    if config.has_pool:
        header = {"description": marker(), "format": DEFAULTS_FORMAT, "hosts": list(agents_by_host)}
        text = json_text({**header, "pool": config.pool, "models": config.models})
        yield Output(f"{target.support}/{DEFAULTS_FILE}", text)
