"""What each version of OpenCode does with an agent, and what its author would not expect."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentgen import markers
from agentgen.findings import Finding
from agentgen.hosts import opencode
from agentgen.hosts.opencode import frontmatter, last_match, rule_checks
from agentgen.hosts.opencode.applied import applied
from agentgen.hosts.opencode.discover import add_file as add_file
from agentgen.hosts.opencode.discover import find as find
from agentgen.hosts.opencode.discover import recognizes as recognizes
from agentgen.hosts.opencode.last_match import MAX_RULES, Rules
from agentgen.hosts.stray_keys import is_limit
from agentgen.model.document import Document
from agentgen.model.reading import Context, Entry, Reading

_OLDER_LIMITS = ("permission", "tools")
_ONLY_ON_1 = "this is on OpenCode 2; OpenCode 1 loads the agent, and ignores `permissions`"


def read(entry: Entry, context: Context) -> Reading:
    """The grants are those on version 2 for an agent in its format, and otherwise on version 1."""
    document, findings = (entry.document, []) if entry.document else frontmatter.parse(entry)
    if document is None:
        return Reading(entry, findings, is_skipped=True)
    fields = _applied_fields(entry, document)
    version = _version(fields)
    rules = {
        1: last_match.on_version_1(entry.under, fields),
        2: last_match.on_version_2(entry.under, fields),
    }
    if max(map(len, rules.values())) > MAX_RULES:
        message = f"there are over {MAX_RULES} rules; use * to make them fewer"
        return Reading(entry, [document.finding("too-large", message, "permission")])
    name = fields["name"] if isinstance(fields.get("name"), str) else entry.name
    if document.fields or not findings:
        findings += opencode.check_fields(document, document.fields)
        findings += _check_identity(entry, document, name)
        findings += _check_other_fields(entry, document)
        findings += _check_rules(document, rules[version], version, context)
        findings += _check_section(entry, document)
        findings += _check_versions(entry, document, rules, version)
    if fields.get("disabled" if version == 2 else "disable") is True:
        return Reading(entry, findings, name)
    if _is_skipped_by_its_own_version(fields):
        return Reading(entry, findings, name, document, is_skipped=True, caveat=_ONLY_ON_1)
    grants = applied(_built_in_rules(name, version) + rules[version], version)
    return Reading(entry, findings, name, document, grants, caveat=_caveat(entry, rules, version))


def check_settings(root: str) -> list[Finding]:
    """Its config files hold agents too, so `find` has judged them already."""
    return []


def _version(fields: Mapping[str, Any]) -> int:
    return 2 if last_match.is_for_version_2(fields) else 1


def _is_skipped_by_its_own_version(fields: Mapping[str, Any]) -> bool:
    """A `permissions` list with no `effect` in it is an author's invention for version 1."""
    listed = fields.get("permissions")
    if not isinstance(listed, list) or not any(
        isinstance(r, dict) and "effect" in r for r in listed
    ):
        return False
    return any(True for _ in opencode.SCHEMA.bad_values(fields))


def _applied_fields(entry: Entry, document: Document) -> Mapping[str, Any]:
    ignored = _ignored_in_section(entry)
    return {key: value for key, value in document.fields.items() if key not in ignored}


def _ignored_in_section(entry: Entry) -> tuple[str, ...]:
    """In opencode.json, `agent` holds version 1's format and `agents` holds version 2's."""
    return {"agent": opencode.VERSION_2_FIELDS, "agents": _OLDER_LIMITS}.get(entry.section, ())


def _built_in_rules(name: str, version: int) -> Rules:
    rules = last_match.of_permission(opencode.BUILT_IN_RULES.get(name, {}))
    return last_match.translated(rules) if version == 2 else rules


def _check_rules(
    document: Document, rules: Rules, version: int, context: Context
) -> Iterator[Finding]:
    settings = context.settings.get(opencode.NAME, {})
    users = last_match.of_permission(settings.get("permission"))
    switches = last_match.of_tools(document.fields.get("tools"))
    if version == 2:
        users = last_match.translated(users) + last_match.of_list(settings.get("permissions"))
        switches = ()
    is_subagent = document.fields.get("mode") == "subagent"
    for code, message, at in rule_checks.problems(rules, switches, users, version, is_subagent):
        yield document.finding(code, message, *at)


def _check_section(entry: Entry, document: Document) -> Iterator[Finding]:
    for key in _ignored_in_section(entry):
        if key in document.fields and is_limit(key):
            meant = "permission" if entry.section == "agent" else "permissions"
            message = f"under `{entry.section}`, neither OpenCode 1 nor 2 applies `{key}`"
            yield document.finding("ignored-restriction", f"{message}; write `{meant}`", key)


def _check_versions(
    entry: Entry, document: Document, rules: Mapping[int, Rules], version: int
) -> Iterator[Finding]:
    """The limits that hold on only one version."""
    fields = document.fields
    lost_on_2 = _listed(rule_checks.looser_on(2, rules[1], rules[2]))
    if lost_on_2 and version == 2:
        cause = next(key for key in opencode.VERSION_2_FIELDS if key in fields)
        message = f"beside `{cause}`, OpenCode 2 ignores `permission` and `tools`"
        fix = f"and so limits {lost_on_2} less; write the rules in one format"
        yield document.finding("ignored-restriction", f"{message}, {fix}", cause)
    elif lost_on_2:
        message = f"these rules limit {lost_on_2} less on OpenCode 2 than on OpenCode 1"
        fix = "write `edit`, `bash` and `task` exactly so, which both versions understand"
        yield document.finding("one-version", f"{message}; {fix}", "permission")
    lost_on_1 = _listed(rule_checks.looser_on(1, rules[1], rules[2]))
    if lost_on_1 and version == 2 and not entry.section:
        message = f"only OpenCode 2 reads `permissions`, so OpenCode 1 limits {lost_on_1} less"
        fix = "`agentgen import` makes the limits hold on both"
        yield document.finding("one-version", f"{message}; {fix}", "permissions")


def _caveat(entry: Entry, rules: Mapping[int, Rules], version: int) -> str:
    other = 1 if version == 2 else 2
    looser = _listed(rule_checks.looser_on(other, rules[1], rules[2]))
    would_not_start = entry.section and other == 1
    if not looser or would_not_start or markers.is_marked(entry.text):
        return ""
    return f"this is on OpenCode {version}; OpenCode {other} limits {looser} less"


def _listed(keys: tuple[str, ...]) -> str:
    return ", ".join(f"`{key}`" for key in keys)


def _check_identity(entry: Entry, document: Document, name: str) -> Iterator[Finding]:
    if name != entry.name:
        message = (
            f'OpenCode 1 calls this agent "{name}", and `run --agent {entry.name}` then starts its '
            "default agent, with every tool; OpenCode 2 goes by the file; remove `name`"
        )
        yield document.finding("renamed", message, "name")
    if name in opencode.BUILT_IN:
        if not entry.document:  # In opencode.json, this is the way to adjust them.
            message = f'"{name}" overrides OpenCode\'s own agent; rename it to keep both'
            yield document.finding("overrides-builtin", message, "name")
        return
    if entry.absorbed:
        return
    whole = {**entry.under, **document.fields}
    if not any(map(whole.get, ("description", "disable", "disabled"))):
        message = "with no `description`, OpenCode cannot tell when to pick this agent; add one"
        yield document.finding("no-description", message)
    if not any(map(is_limit, whole)):
        message = "no rule limits this agent, so it has every tool; deny what it does not need"
        yield document.finding("host-advice", message)


def _check_other_fields(entry: Entry, document: Document) -> Iterator[Finding]:
    fields = document.fields
    model = fields.get("model")
    problem = opencode.model_problem(model) if isinstance(model, str) else None
    if problem:
        yield document.finding(*problem, "model")
    for key in ("prompt", "system"):
        if key in fields and not entry.document:
            message = f"OpenCode replaces `{key}` with the file's body; move the text there"
            yield document.finding("ignored-value", message, key)
    for key in ("steps", "maxSteps"):
        if key in fields:
            message = f"on OpenCode 1, `{key}` only asks the model to stop, and tools still run"
            yield document.finding("host-advice", f"{message}; set a timeout too", key)
    if fields.get("hidden") is True:
        message = "other agents can still start a hidden one; deny it under their `task` if need be"
        yield document.finding("host-advice", message, "hidden")
