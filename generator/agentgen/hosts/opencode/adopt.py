"""From an OpenCode agent to a definition's rules and fields."""

import os
import re
from collections.abc import Mapping
from typing import Any

from agentgen import files
from agentgen.findings import Rejected
from agentgen.hosts import opencode, stray_limits
from agentgen.hosts.opencode import intent, last_match
from agentgen.hosts.opencode.convert import convert
from agentgen.hosts.opencode.last_match import MAX_RULES, Rules
from agentgen.hosts.stray_keys import is_limit
from agentgen.model.adoption import Adoption
from agentgen.permissions import close_side_doors, common
from agentgen.runtime.rules import ALL, DENY, Grants, Rule

_ALL_BUT_AGENTS = close_side_doors(Grants((Rule(ALL),), deny=(Rule("Agent"),)))


def fill(adoption: Adoption, root: str) -> None:
    entry, fields = adoption.entries[0], adoption.original.fields
    own = _own_fields(adoption)
    rules = _set_grants(adoption, [entry.under, fields])
    if own["mode"] == "subagent":
        _withhold_unnamed_task(adoption, rules)
    if adoption.grants.everything:
        adoption.note("OpenCode left unlisted tools on, so it has `tools: all`; narrow that")
    own["permission"] = _own_permissions(adoption, rules)
    adoption.fields[opencode.NAME] = {key: value for key, value in own.items() if value != {}}
    if "external_directory" in own["permission"]:
        adoption.why_host_bound = "`external_directory: deny` would not limit it there"
    if own.get("disable"):
        adoption.why_host_bound = "it is disabled"
    if entry.document:
        _inline_prompt(adoption, root)
        message = "delete this agent here once you have run `generate`, or OpenCode merges both"
        adoption.report("merged-agent", message)
    elif entry.under:
        message = "its entry in opencode.json is merged in; delete that once you have generated"
        adoption.report("merged-agent", message)


def _withhold_unnamed_task(adoption: Adoption, rules: Rules) -> None:
    """OpenCode 1 gives a subagent no `task` unless its rules name it, but other hosts would."""
    is_named = any(rule.key in ("task", "subagent") for rule in rules)
    if adoption.grants.restricted and not is_named:
        adoption.grants = common(adoption.grants, _ALL_BUT_AGENTS)


def _own_fields(adoption: Adoption) -> dict[str, Any]:
    """The fields for OpenCode alone, in version 1's format, which both versions read."""
    fields = adoption.original.fields
    invalid = {str(keys[0]): why for keys, why in opencode.SCHEMA.bad_values(fields)}
    # Each format has its own default mode, and a definition's is yet another.
    own: dict[str, Any] = {"mode": "primary" if last_match.is_for_version_2(fields) else "all"}
    for key, value in fields.items():
        if key in ("name", "description") or is_limit(key):
            continue
        if key in ("prompt", "system"):
            if not adoption.entries[0].document:
                adoption.lose_field(key, "OpenCode replaces it with the body")
        elif key in invalid:
            adoption.lose_field(key, f"OpenCode rejects it: {invalid[key]}")
        else:
            own |= _in_older_format(adoption, key, value)
    return own


def _in_older_format(adoption: Adoption, key: str, value: Any) -> dict[str, Any]:
    if key == "model":
        adoption.fields["model"], _, variant = value.partition("#")
        return {"variant": variant} if variant else {}
    if key != "request":
        return {"disable" if key == "disabled" else key: value}
    for part in value:
        if part != "body":
            adoption.lose(f"`request.{part}`, which only OpenCode 2's format can hold", key)
    options = dict(value.get("body", {}))
    named = {name: options.pop(name) for name in ("temperature", "top_p") if name in options}
    return {**named, "options": options}


def _set_grants(adoption: Adoption, layers: list[Mapping[str, Any]]) -> Rules:
    """Grant what all of the agent's limits allow. Gives the rules in the host's own terms."""
    stray, unread = _stray_rules(adoption)
    _require_readable(adoption, layers, stray)
    rules = {
        1: intent.older_rules(adoption, layers, stray),
        2: intent.newer_rules(adoption, layers),
    }
    converted = [convert(rules[version], version) for version in (1, 2) if rules[version]]
    adoption.grants = converted[0].grants if converted else Grants((Rule(ALL),))
    if len(converted) == 2:
        adoption.grants = common(adoption.grants, converted[1].grants)
    for each in converted:
        for loss in each.losses:
            adoption.lose(loss, "permission" if rules[1] else "permissions")
    for key in unread:
        fate = "this list stopped OpenCode" if key == "tools" else f"OpenCode ignored `{key}`"
        stray_limits.honour(adoption, key, fate)
    return rules[1] + rules[2]


def _stray_rules(adoption: Adoption) -> tuple[Rules, list[str]]:
    """The rules under keys that the host ignores, and the keys with a limit in another form."""
    rules: Rules = ()
    unread = []
    for key, value in adoption.original.fields.items():
        if not is_limit(key) or _is_in_the_hosts_form(key, value):
            continue
        found = last_match.of_permission(value, key)
        if found and len(found) == _count_values(value):
            adoption.note(f"OpenCode ignored rules under `{key}`; from now on they hold", key)
            rules += found
        else:
            unread.append(key)
    return rules, unread


def _is_in_the_hosts_form(key: str, value: object) -> bool:
    if key == "permissions":
        return isinstance(value, list) and len(last_match.of_list(value)) == len(value)
    return key == "permission" or (key == "tools" and not isinstance(value, str | list))


def _count_values(value: object) -> int:
    return sum(map(_count_values, value.values())) if isinstance(value, dict) else 1


def _require_readable(adoption: Adoption, layers: list[Mapping[str, Any]], stray: Rules) -> None:
    original = adoption.original
    size = len(stray)
    for layer in layers:
        limits = {key: layer[key] for key in ("tools", "permission") if key in layer}
        for keys, why in opencode.SCHEMA.bad_values(limits):
            key = str(keys[0])
            if _is_in_the_hosts_form(key, limits[key]):
                message = f"{why}; mend that, then import again"
                raise Rejected(original.finding("not-imported", message, key))
        size += _count_values(limits) + len(last_match.of_list(layer.get("permissions")))
    if size > MAX_RULES:
        raise Rejected(original.finding("too-large", f"there are over {MAX_RULES} rules"))


def _own_permissions(adoption: Adoption, rules: Rules) -> dict[str, str]:
    """A definition can only deny these outright. Otherwise the user's setting holds."""
    denied = {}
    for key in opencode.OWN_PERMISSIONS:
        named = [rule for rule in rules if rule.key == key]
        if any(rule.action == DENY for rule in named):
            denied[key] = DENY
        now = "it is denied outright" if key in denied else "set it in opencode.json"
        for rule in named:
            if rule.action != DENY or not rule.is_blanket:
                adoption.lose(f"{rule}; {now}", rule.field)
    return denied


def _inline_prompt(adoption: Adoption, root: str) -> None:
    """OpenCode expands {file:...} in JSON, but not in Markdown."""
    original = adoption.original
    folder = os.path.dirname(original.path)

    def contents(match: re.Match[str]) -> str:
        path = os.path.normpath(os.path.join(folder, os.path.expanduser(match[1])))
        files.require_inside(root, path)
        return files.read_text(root, path).strip()

    if "{env:" in original.body:
        adoption.lose("the value of {env:...} in the prompt, which stays as text", "prompt")
    body = re.sub(r"\{file:([^}]+)\}", contents, original.body)
    adoption.original = original._replace(body=body.removesuffix("\n") + "\n")
