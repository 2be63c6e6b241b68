"""Judges definitions, settings, task files and any host's agent files."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from agentgen import claims, config, discover, hosts, markers
from agentgen import project as projects
from agentgen.definitions import sources
from agentgen.findings import Finding, Rejected
from agentgen.hosts import HOSTS
from agentgen.model.document import Document
from agentgen.model.reading import Context, Entry, Found, Reading
from agentgen.plan import find_merge_conflicts
from agentgen.project import Project
from agentgen.runtime.names import CONFIG
from agentgen.runtime.rules import WRITING
from agentgen.targets import project_targets

_CUT_DESCRIPTION = re.compile(r"^description:[ \t]+[^\s\"'|>].*?[ \t]#\S", re.MULTILINE)
_TASK_LINE = re.compile(r"(?im)^[-*] +(prompt|depends):")
_TASK_NAME = re.compile(r"(?i)(^|[-_.])(tasks?|plan|todo)\.md")


class Verdict(NamedTuple):
    findings: list[Finding]
    judged: int


def validate(root: str, arguments: Sequence[str] = ()) -> Verdict:
    """The whole project, or only `arguments`, whose neighbours still count for name clashes."""
    named = dict(discover.named_files(root, arguments))
    definitions = list(filter(_is_named_as_a_definition, named))
    project = projects.load(root, extra=definitions)
    found = discover.in_project(root, project.config.hosts)
    seen = {CONFIG, *definitions, *filter(project.is_definition, named)}
    seen.update(entry.path for entry in found.entries)
    findings = [*project.findings, *_judge_definitions(project)]
    for path, group in named.items():
        if path not in seen:
            findings += _judge_or_add(root, path, group, found)
    # The other findings in a conflicted file are only consequences of the markers.
    conflicts = {f.path: f for f in find_merge_conflicts(root, project_targets())}
    findings += conflicts.values()
    findings += [f for f in _judge_agents(project, found) if f.path not in conflicts]
    for host in HOSTS:
        findings += hosts.reader(host).check_settings(root)
    if discover.is_whole(root, arguments):
        judged = {*named, *seen, *project.documents} - {CONFIG}
    else:
        judged = set(named)
        shown = {*named, CONFIG}
        findings = [finding for finding in findings if finding.path in shown]
    return Verdict(_without_ignored(findings, project.config), len(judged))


def _is_named_as_a_definition(path: str) -> bool:
    """In a hidden folder, such as a host's, base-x.md is just another agent."""
    return sources.is_definition(path) and "/." not in f"/{path}"


def _judge_or_add(root: str, path: str, group: str, found: Found) -> Iterable[Finding]:
    """Judge a settings or task file. Any other file is added to the hosts' agents."""
    if path.endswith(".toml"):
        return _judge_config(root, path)
    if _is_task_file(root, path):
        return _judge_tasks(root, path)
    discover.add_path(root, path, group, found)
    return ()


def _judge_agents(project: Project, found: Found) -> Iterator[Finding]:
    context = Context(project.config.tools, found.settings)
    readings = [discover.read(entry, context) for entry in found.entries]
    yield from found.findings
    for reading in readings:
        yield from judge(reading)
    yield from _name_clashes(readings)


def judge(reading: Reading) -> Iterator[Finding]:
    entry, document, grants = reading.entry, reading.document, reading.grants
    if markers.state(entry.path, entry.text) == "ours":
        # Its definition gets the warnings and notes.
        yield from (finding for finding in reading.findings if finding.severity == "error")
        return
    yield from reading.findings
    if document is None or grants is None or not document.fields:
        return
    yield from claims.check(document, reading.name, document.fields.get("description"), grants)
    yield from _judge_texts(reading, document)
    if grants.has("Bash") and not any(map(grants.has, WRITING)):
        host = HOSTS[entry.host]
        message = (
            f"the agent cannot edit, but {host.TITLE} lets its shell change files; "
            "a definition's `shell: read-only` stops that"
        )
        at = host.LIMITS_KEY if host.LIMITS_KEY in document.fields else "tools"
        yield document.finding("shell-writes", message, at)


def _judge_texts(reading: Reading, document: Document) -> Iterator[Finding]:
    entry = reading.entry
    host = HOSTS[entry.host]
    adjusts_built_in = host.MERGES_NAMESAKES and reading.name in host.BUILT_IN
    if not document.body.strip() and not (entry.document or adjusts_built_in):
        message = f"{host.TITLE} runs this agent with no prompt of its own; write one below the ---"
        yield document.body_finding("empty-prompt", message)
    head = entry.text.removesuffix(document.body)
    if "#" not in str(document.fields.get("description")) and _CUT_DESCRIPTION.search(head):
        message = f"{host.TITLE} takes the # for a comment, and drops the rest"
        yield document.finding(
            "cut-description", f"{message}; quote the description", "description"
        )


def _judge_definitions(project: Project) -> Iterator[Finding]:
    folder = project.config.definitions
    if folder != config.DEFAULT_FOLDER and not project.has(folder):
        message = f"{folder}/ does not exist; mend `definitions`, or create it"
        yield Finding(CONFIG, 1, "bad-value", message)
    for agent in project.agents:
        document = project.documents[agent.source]
        yield from claims.check(document, agent.name, agent.description, agent.grants)
        yield from claims.check_shell(document, project.root, agent.grants)


def _name_clashes(readings: Iterable[Reading]) -> Iterator[Finding]:
    by_name: dict[tuple[str, str, str], list[Reading]] = {}
    for reading in readings:
        if reading.document:
            key = reading.entry.host, reading.entry.group, reading.name
            by_name.setdefault(key, []).append(reading)
    for first, *others in by_name.values():
        if others:
            yield _clash(first, others[0].entry)
        for reading in others:
            yield _clash(reading, first.entry)


def _clash(reading: Reading, other: Entry) -> Finding:
    assert reading.document
    if other.document or reading.entry.document:
        code, effect = "merged-agent", "merges the two; keep one"
    else:
        code, effect = "duplicate-name", "loads only one, silently; rename one"
    title = HOSTS[other.host].TITLE
    message = f'{other.path} is also named "{reading.name}", and {title} {effect}'
    return reading.document.finding(code, message, "name")


def _judge_config(root: str, path: str) -> Sequence[Finding]:
    try:
        config.load(root, path)
    except Rejected as rejected:
        return rejected.findings
    return ()


def _is_task_file(root: str, path: str) -> bool:
    name = os.path.basename(path)
    if discover.host_of(path) or "/agents/" in f"/{path}" or "/agent/" in path:
        return False
    if name.endswith(".json"):
        return True
    with open(os.path.join(root, path), encoding="utf-8-sig", errors="replace") as file:
        start = file.read(100_000)
    return not start.startswith("---") and bool(_TASK_NAME.search(name) or _TASK_LINE.search(start))


def _judge_tasks(root: str, path: str) -> Iterator[Finding]:
    from agentgen.runtime.agents import known_names
    from agentgen.runtime.pool import plans  # Only a named task file needs it.

    for problem in plans.load(os.path.join(root, path), known_names(root)).problems:
        yield Finding(path, problem.line or 1, "bad-task", problem.message)


def _without_ignored(findings: list[Finding], settings: config.Config) -> list[Finding]:
    kept = list(dict.fromkeys(findings))
    for pattern, codes in settings.ignore.items():
        kept = [f for f in kept if f.code not in codes or not _is_below(f.path, pattern)]
    return kept


def _is_below(path: str, pattern: str) -> bool:
    """Whether the pattern matches the path or a folder above it. `**/` may stand for no folder."""
    pattern = pattern.removeprefix("./").rstrip("/")
    forms = (pattern, f"{pattern}/*", pattern.replace("**/", ""))
    return any(fnmatchcase(path, form) for form in forms)
