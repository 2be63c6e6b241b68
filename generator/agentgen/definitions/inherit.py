"""`extends`: one set of fields from a chain of definitions."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from agentgen.definitions import rules, sources
from agentgen.findings import Rejected
from agentgen.hosts import HOSTS
from agentgen.model.document import Document
from agentgen.runtime.names import ROLES
from agentgen.runtime.rules import Grants, Rule, family
from agentgen.runtime.text import did_you_mean

MAX_CHAIN = 20


class Merged(NamedTuple):
    fields: dict[str, Any]
    chain: list[Document]  # The oldest ancestor first.
    templated: set[int]  # Places in the chain whose body is a template.


class Family:
    def __init__(self, folder: str, documents: Mapping[str, Document | None]) -> None:
        self._folder = folder
        self._documents = documents

    def merge(self, document: Document) -> Merged:
        """Raises Rejected, with no findings if the fault is reported in a parent's file."""
        chain = [document]
        while "extends" in chain[0].fields:
            parent = self._parent(chain[0])
            if any(parent is member for member in chain) or len(chain) == MAX_CHAIN:
                names = " -> ".join(sources.name_of(d) for d in (*reversed(chain), parent))
                message = f"`extends` must end within {MAX_CHAIN} steps; break the chain {names}"
                raise Rejected(document.finding("bad-extends", message, "extends"))
            chain.insert(0, parent)
        fields: dict[str, Any] = {}
        templated = set()
        for index, member in enumerate(chain):
            fields = _inherit(fields, member.fields) if fields else member.fields
            if fields.get("template"):
                templated.add(index)
        return Merged(fields, chain, templated)

    @cached_property
    def _by_name(self) -> Mapping[str, Sequence[Document]]:
        found: dict[str, list[Document]] = {}
        for document in filter(None, self._documents.values()):
            found.setdefault(sources.name_of(document), []).append(document)
        return found

    def _parent(self, child: Document) -> Document:
        """Look for a file, then for a definition's `name`, and then for a bundled role.

        The child itself never counts, so base-qa.md can extend the bundled qa.
        """
        name = child.fields["extends"]
        path = sources.path_of(self._folder, name)
        if path in self._documents and path != child.path:
            parent = self._documents[path]
            if parent is None:
                raise Rejected()
            return parent
        for other in self._by_name.get(name, ()):
            if other is not child:
                return other
        if name in ROLES:
            return sources.role(name)
        others = {*self._by_name, *ROLES} - {name}
        fix = did_you_mean(name, sorted(others)) or "; name another definition or a bundled role"
        raise Rejected(
            child.finding("bad-extends", f'nothing to extend is "{name}"{fix}', "extends")
        )


def _inherit(parent: Mapping[str, Any], child: Mapping[str, Any]) -> dict[str, Any]:
    """A child's key replaces its parent's, but `ask` and `deny` add up: no limit is lost."""
    fields = {**parent, **child}
    for host in HOSTS:
        fields[host] = {**parent.get(host, {}), **child.get(host, {})}
        if "model" in child and "model" not in child.get(host, {}):
            fields[host].pop("model", None)
    asked, denied = rules.texts(parent, "ask"), rules.texts(parent, "deny")
    if "tools" in child:
        childs_tools = rules.parse(rules.texts(child, "tools"))
        asked, also_denied = _limit_asks(rules.parse(asked), childs_tools)
        denied += also_denied
    fields["ask"] = asked + rules.texts(child, "ask")
    fields["deny"] = denied + rules.texts(child, "deny")
    return fields


def _limit_asks(asked: tuple[Rule, ...], own: tuple[Rule, ...]) -> tuple[rules.Texts, rules.Texts]:
    """Turn a parent's `ask` rules into asks and denials that stay within the child's own tools.

    They cannot simply be inherited, since `ask` also grants its tool.
    """
    held = Grants(own)
    asks, denials = [], []
    for rule in asked:
        if held.has(rule.tool):
            asks.append(rule)
        elif rule.pattern is None:
            asks += (narrower for narrower in own if rule.names(narrower.tool))
        elif any(map(held.has, family(rule.tool))):
            denials.append(rule)
    return tuple(map(str, asks)), tuple(map(str, denials))
