"""What Claude Code does with an agent file, and what its author would not expect."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from agentgen import tools
from agentgen.findings import Finding
from agentgen.hosts import claude
from agentgen.hosts.claude import frontmatter, hook_fields
from agentgen.hosts.claude.discover import add_file as add_file
from agentgen.hosts.claude.discover import find as find
from agentgen.hosts.claude.discover import recognizes as recognizes
from agentgen.hosts.claude.dropped_settings import check_settings as check_settings
from agentgen.hosts.tool_lists import intended_tool, written_rules
from agentgen.model.document import Document
from agentgen.model.reading import Context, Entry, Reading
from agentgen.runtime.rules import ALL, SHELLS, WRITING, Grants, Rule

_WHOLE_NAMES = "Claude Code takes * only for a whole name"
_NOT_IN_PLUGINS = ("hooks", "permissionMode", "mcpServers")


def read(entry: Entry, context: Context) -> Reading:
    document, findings = frontmatter.parse(entry)
    if document is None:
        return Reading(entry, findings, is_skipped=True)
    fields = document.fields
    if not entry.plugin and _is_skipped(document):
        findings += [*_check_identity(document), *claude.check_fields(document, fields)]
        return Reading(entry, findings, is_skipped=True)
    name = str(fields.get("name", entry.name))
    grants = effective_grants(fields, entry.plugin)
    if fields:
        findings += claude.check_fields(document, fields)
        findings += _check_tools(document, grants, context.extra_tools)
        findings += _check_other_fields(document, grants, entry.plugin)
    if name in claude.BUILT_IN and not entry.plugin:
        message = f'"{name}" overrides Claude Code\'s own agent; rename it to keep both'
        findings.append(document.finding("overrides-builtin", message, "name"))
    ignored = tuple(rule for rule in written_rules(fields.get("tools")) if rule.pattern)
    return Reading(entry, findings, name, document, grants, ignored)


def effective_grants(fields: Mapping[str, Any], plugin: bool = False) -> Grants:
    """The host drops each pattern, from a grant and from a denial alike."""
    names = [rule.tool for rule in written_rules(fields.get("tools", ALL))]
    if fields.get("memory") in ("user", "project", "local"):
        names += ["Read", *claude.MEMORY_TOOLS]
    if not plugin:
        names += claude.inline_servers(fields)
    denied = written_rules(fields.get("disallowedTools"))
    return _grants(tuple(names), tuple(rule.tool for rule in denied if not rule.is_partial))


@cache
def _grants(granted: tuple[str, ...], denied: tuple[str, ...]) -> Grants:
    return Grants(tuple(map(Rule, granted)), deny=tuple(map(Rule, denied)))


def _is_skipped(document: Document) -> bool:
    return any(_check_identity(document)) or any(hook_fields.problems(document.fields))


def _check_identity(document: Document) -> Iterator[Finding]:
    for key in ("name", "description"):
        value = document.fields.get(key)
        if not isinstance(value, str) or not value:
            code, problem = ("bad-value", "is not text") if value else ("missing-key", "is missing")
            message = f"`{key}` {problem}, so Claude Code skips this agent silently"
            yield document.finding(code, f'{message}; write `{key}: "..."`', key)
    name = document.fields.get("name")
    if isinstance(name, str) and (":" in name or name.startswith("-")):
        message = 'Claude Code skips an agent whose name has ":" or starts with "-"; rename it'
        yield document.finding("bad-name", message, "name")


def _check_tools(document: Document, grants: Grants, extra: frozenset[str]) -> Iterator[Finding]:
    fields = document.fields
    granted = written_rules(fields.get("tools"))
    denied = written_rules(fields.get("disallowedTools"))
    if "tools" not in fields:
        but = " that is not denied" if denied else ""
        message = f"with no `tools`, Claude Code gives this agent every tool{but}, MCP tools too"
        fix = 'list what it needs, or write `tools: "*"`'
        yield document.finding("host-advice" if denied else "all-tools", f"{message}; {fix}")
    elif not granted and fields["tools"] != []:
        message = "Claude Code reads this as no tools at all; list them as `tools: Read, Grep`"
        yield document.finding("no-tools", message, "tools")
    if fields.get("disallowedTools") and not denied:
        message = "Claude Code ignores this, so nothing is denied; list the names, with commas"
        yield document.finding("ignored-restriction", message, "disallowedTools")
    for key, code, message in _rule_problems(granted, denied, grants, extra):
        yield document.finding(code, message, key)


@cache
def _rule_problems(
    granted: tuple[Rule, ...], denied: tuple[Rule, ...], grants: Grants, extra: frozenset[str]
) -> tuple[tuple[str, str, str], ...]:
    """The key, code and message of each finding."""
    in_tools = [*_unknown_grants(granted, extra), *_ignored_grants(granted, grants)]
    for rule in granted:
        if rule.is_partial:
            in_tools.append(("unknown-tool", f"{_WHOLE_NAMES}, so {rule} grants nothing"))
    in_denials = [*_denial_problems(denied, grants, extra), *_half_denials(grants)]
    for rule in denied:
        if rule in granted:
            message = f"{rule} is also in `tools`, and Claude Code takes it away"
            in_denials.append(("granted-and-denied", f"{message}; remove one of the two"))
    return (
        *(("tools", *problem) for problem in in_tools),
        *(("disallowedTools", *problem) for problem in in_denials),
    )


def _unknown_grants(granted: tuple[Rule, ...], extra: frozenset[str]) -> Iterator[tuple[str, str]]:
    unknown = [rule.tool for rule in granted if not tools.is_known(rule.tool, extra)]
    for name in dict.fromkeys(unknown):
        why = tools.explain_unknown(name, extra) if name != "all" else 'write "*" for every tool'
        code = "old-tool" if name in tools.OLD else "unknown-tool"
        yield code, f"Claude Code drops this name without a word: {why}"
    if granted and len(unknown) == len(granted):
        message = "Claude Code knows none of these tools and refuses to start the agent"
        yield "no-valid-tool", f"{message}; use its names, such as Read, Grep, Edit and Bash"


def _ignored_grants(granted: tuple[Rule, ...], grants: Grants) -> Iterator[tuple[str, str]]:
    first_limit: dict[str, Rule] = {}
    for rule in Grants(granted).limits:
        if rule.tool in tools.KNOWN:
            first_limit.setdefault(rule.tool, rule)
    for tool, rule in first_limit.items():
        if tool == "Agent":
            message = f"{rule} holds under --agent, but a subagent can start any agent"
            yield "weak-limit", f"{message}; `agentgen import` makes it hold for both"
        elif not grants.denies(tool):
            message = f"Claude Code ignores the pattern in {rule} and grants all of {tool}"
            yield "pattern-ignored", f"{message}; `agentgen import` makes such patterns hold"
    if grants.has("Bash") and {"Glob", "Grep"} & {rule.tool for rule in granted}:
        yield "host-advice", "Claude Code drops Glob and Grep beside Bash; search with the shell"


def _denial_problems(
    denied: tuple[Rule, ...], grants: Grants, extra: frozenset[str]
) -> Iterator[tuple[str, str]]:
    for rule in denied:
        if not tools.is_known(rule.tool, extra):
            why = tools.explain_unknown(rule.tool, extra)
            meant = intended_tool(rule.tool)
            if meant and grants.has(meant):
                yield "lost-denial", f"Claude Code still gives the agent {meant}: {why}"
            else:
                yield "unknown-tool", f"this denies nothing: {why}"
        elif rule.is_partial:
            message = f"{_WHOLE_NAMES}, so {rule} denies nothing"
            yield "lost-denial", f"{message}; name each tool, or run `agentgen import`"
        elif rule.pattern is not None:
            message = f"Claude Code ignores the pattern in {rule} and removes all of {rule.tool}"
            yield "ignored-value", f"{message}; use `deny` in a definition, or settings.json"


def _half_denials(grants: Grants) -> Iterator[tuple[str, str]]:
    for kept, gone in (("Edit", "Write"), ("Write", "Edit")):
        if grants.everything and grants.denies(gone) and grants.has(kept):
            yield "weak-limit", f"the agent can still change files with {kept}; deny that too"


def _check_other_fields(document: Document, grants: Grants, plugin: bool) -> Iterator[Finding]:
    fields = document.fields
    model = fields.get("model")
    problem = claude.model_problem(model) if isinstance(model, str) else None
    if problem:
        yield document.finding(*problem, "model")
    if "memory" in fields and any(map(grants.has, claude.MEMORY_TOOLS)):
        without = effective_grants({**fields, "memory": None})
        if not any(map(without.has, claude.MEMORY_TOOLS)):
            message = "`memory` makes Claude Code add Write and Edit, which `tools` leaves out"
            fix = "remove it, or name them in `tools` or `disallowedTools`"
            yield document.finding("adds-tools", f"{message}; {fix}", "memory")
    if plugin:
        yield from _check_plugin_fields(document)
    else:
        yield from _check_project_fields(document, grants)
    if fields.get("isolation") == "worktree":
        message = "its changes stay under .claude/worktrees/, unmerged; merge them yourself"
        yield document.finding("host-advice", message, "isolation")


def _check_plugin_fields(document: Document) -> Iterator[Finding]:
    for key in _NOT_IN_PLUGINS:
        if key in document.fields:
            code = "ignored-restriction" if key == "hooks" else "ignored-value"
            message = f"Claude Code ignores `{key}` in a plugin's agent; set it for the plugin"
            yield document.finding(code, message, key)


def _check_project_fields(document: Document, grants: Grants) -> Iterator[Finding]:
    fields = document.fields
    mode = fields.get("permissionMode")
    if mode in ("plan", "dontAsk") and any(map(grants.has, (*WRITING, *SHELLS))):
        message = f"`{mode}` is no barrier: the agent changes files when the session allows it"
        fix = "take Edit, Write and Bash out of `tools`"
        yield document.finding("weak-limit", f"{message}; {fix}", "permissionMode")
    elif mode == "bypassPermissions":
        message = "a subagent gains nothing from `bypassPermissions`; remove it"
        yield document.finding("ignored-value", message, "permissionMode")
    if "hooks" in fields:
        message = "Claude Code skips these hooks until the folder is trusted; those in settings run"
        yield document.finding("host-advice", message, "hooks")
    listed = Grants(written_rules(fields.get("tools", ALL)))
    for server in claude.inline_servers(fields):
        if not listed.has(server) and not grants.denies(server):
            message = "Claude Code adds all tools of this server, whatever `tools` says"
            yield document.finding("weak-limit", f"{message}; list {server} there", "mcpServers")
