"""The text of an imported definition."""

from typing import Any

from agentgen import documents, markers
from agentgen.importer.original import is_replaced
from agentgen.model.adoption import Adoption
from agentgen.permissions import default_shell, implied_denials
from agentgen.runtime.rules import Grants, Rule


def text_of(adoption: Adoption, name_is_implied: bool) -> str:
    fields: dict[str, Any] = {} if name_is_implied else {"name": adoption.name}
    fields["description"] = adoption.fields["description"]
    fields |= _limits(adoption.grants)
    fields |= {key: value for key, value in adoption.fields.items() if value}
    replaced = filter(is_replaced, adoption.entries)
    digests = {entry.path: markers.digest(entry.text) for entry in replaced}
    if digests:
        fields["imported"] = digests
    comments = ""
    for comment in adoption.comments:
        for line in comment.splitlines():
            comments += f"# {''.join(filter(str.isprintable, line))}\n"
    return f"---\n{comments}{documents.dump(fields)}---\n{adoption.original.body}"


def needs_writable_shell(grants: Grants) -> bool:
    """A hand-written agent's shell can write, even where a definition's by default cannot."""
    return grants.has("Bash") and default_shell(grants) == "read-only"


def _limits(grants: Grants) -> dict[str, Any]:
    implied = set(map(Rule, implied_denials(grants)))
    denied = tuple(rule for rule in grants.deny if rule not in implied)
    fields = {"tools": _listed(grants.tools)}
    if grants.ask:
        fields["ask"] = _listed(grants.ask)
    if denied:
        fields["deny"] = _listed(denied)
    if needs_writable_shell(grants):
        fields["shell"] = "writable"
    return fields


def _listed(rules: tuple[Rule, ...]) -> str | list[str]:
    """Plain names fit on one line, and patterns read better as a list."""
    words = [str(rule) for rule in rules]
    return ", ".join(words) if words and not any(rule.pattern for rule in rules) else words
