"""Giving each imported agent a name that no other agent has on its hosts."""

import posixpath
from collections.abc import Iterable

from agentgen import discover
from agentgen.hosts import HOSTS
from agentgen.model.adoption import Adoption
from agentgen.model.agent import Agent
from agentgen.model.reading import Entry


class Names:
    def __init__(self, defined: Iterable[Agent]) -> None:
        # The file that has each name, by host and name. Case does not count.
        self._holders: dict[tuple[str, str], str] = {}
        for agent in defined:
            for host in agent.hosts:
                self._holders[host, HOSTS[host].name_of(agent.path).casefold()] = agent.source

    def is_taken(self, host: str, name: str) -> bool:
        return (host, name.casefold()) in self._holders

    def reserve(self, entry: Entry) -> None:
        """A file that stays as it is keeps both the name that it declares and its own."""
        for name in (discover.declared_name(entry), entry.name):
            if name and not entry.document:
                self._holders.setdefault((entry.host, name.casefold()), entry.path)

    def claim(self, adoption: Adoption) -> None:
        """Take the name on the agent's own hosts, with a number added if another has it."""
        name, holder = adoption.name, self._holder(adoption)
        number = 2
        while self._holder(adoption):
            adoption.name = f"{name[:56]}-{number}"
            number += 1
        for host in adoption.hosts:
            self._holders[_key(adoption, host)] = adoption.original.path
        if holder:
            message = f'{holder} is also named "{name}", so this one is now "{adoption.name}"'
            adoption.report("name-clash", f"{message}; rename it", "name")

    def claim_on_other_hosts(self, adoption: Adoption) -> None:
        """Take the name on the remaining hosts, or else keep the agent off them."""
        others = [host for host in HOSTS if host not in adoption.hosts]
        if others and adoption.why_host_bound:
            adoption.fields["hosts"] = adoption.hosts
            fix = "delete `hosts` to have it there"
            adoption.lose(f"the agent to other hosts, since {adoption.why_host_bound}; {fix}")
            return
        for host in others:
            holder = self._holders.setdefault(_key(adoption, host), adoption.original.path)
            if holder != adoption.original.path:
                adoption.fields["hosts"] = adoption.hosts
                message = (
                    f'{holder} is a different agent named "{adoption.name}", so this one stays on '
                    "its own host; rename one and delete `hosts` to have both everywhere"
                )
                adoption.report("name-clash", message, "name")

    def _holder(self, adoption: Adoption) -> str | None:
        for host in adoption.hosts:
            if _key(adoption, host) in self._holders:
                return self._holders[_key(adoption, host)]
        return None


def _key(adoption: Adoption, host: str) -> tuple[str, str]:
    name = HOSTS[host].name_of(posixpath.join(adoption.folder, adoption.name))
    return host, name.casefold()
