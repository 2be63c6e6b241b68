"""Each base-*.md to an Agent, with every finding on the way."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from agentgen.config import Config
from agentgen.definitions import rules, sources
from agentgen.definitions.inherit import Family, Merged
from agentgen.findings import Finding, Rejected
from agentgen.hosts import HOSTS, Host
from agentgen.model.agent import Agent, Variant
from agentgen.model.document import Document
from agentgen.model.limits import Limit, narrow
from agentgen.runtime.rules import Grants

# Names become paths, YAML, JavaScript keys and shell patterns.
_NAME = re.compile(r"(?!constructor$)[^\W_](?:[\w .-]{0,62}[\w-])?")
NAME_RULE = 'use up to 64 letters, digits, spaces, ".", "_" or "-", with a letter or digit first'

_REQUIRED = {
    "description": "add a line such as `description: Use when ...`",
    "tools": "add a line such as `tools: Read, Glob, Grep`, or `tools: all` for everything",
}


class Loaded(NamedTuple):
    agents: list[Agent]
    findings: list[Finding]
    documents: Mapping[str, Document]


def is_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def load(root: str, config: Config, extra: Iterable[str] = ()) -> Loaded:
    """All of the project's definitions, and any at the `extra` paths."""
    documents, findings = sources.read_all(root, config.definitions, extra)
    return resolve(root, config, documents, findings)


def resolve(
    root: str, config: Config, documents: Mapping[str, Document | None], findings: list[Finding]
) -> Loaded:
    """`documents` has None for each file whose errors are already among `findings`."""
    family = Family(config.definitions, documents)
    usable = {path: document for path, document in documents.items() if document}
    agents = []
    for document in usable.values():
        findings += rules.check(document, config.tools)
        try:
            agents.append(_agent(root, config, document, family.merge(document), findings))
        except Rejected as rejected:
            findings += rejected.findings
    findings += _check_names(agents, usable)
    return Loaded(agents, list(dict.fromkeys(findings)), usable)


def _agent(
    root: str, config: Config, document: Document, merged: Merged, findings: list[Finding]
) -> Agent:
    fields = merged.fields
    name = sources.name_of(document)
    folder = posixpath.dirname(document.path.partition(f"{config.definitions}/")[2])
    path = unicodedata.normalize("NFC", posixpath.join(folder, name))
    problems = [*_missing_keys(document, fields), *_bad_names(document, folder, name)]
    if problems:
        raise Rejected(*problems)

    grants = rules.grants(fields)
    variants = {}
    for key in config.hosts:
        if key not in fields.get("hosts", HOSTS):
            continue
        host = HOSTS[key]
        own = dict(fields.get(key, {}))
        if own or not _suits(key, grants):
            findings += _check_host(host, document, own, grants)
        model = _model(host, config, document, own.pop("model", None), fields, findings)
        variants[key] = Variant(_prompt(root, config, merged, host), model, own)
    if any(_is_blank(variant.prompt) for variant in variants.values()):
        message = "the agent has no prompt; write one below the frontmatter"
        findings.append(document.body_finding("empty-prompt", message))
    description, imported = fields["description"].strip(), document.fields.get("imported", {})
    return Agent(name, path, document.path, description, grants, variants, imported)


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and (not value or value.isspace())


def _missing_keys(document: Document, fields: Mapping[str, Any]) -> Iterator[Finding]:
    for key, fix in _REQUIRED.items():
        if _is_blank(fields.get(key, "")):
            yield document.finding("missing-key", f"`{key}` is required; {fix}", key)


def _bad_names(document: Document, folder: str, name: str) -> Iterator[Finding]:
    folders = unicodedata.normalize("NFC", folder).split("/") if folder else []
    for part in (*folders, name):
        if not is_name(part):
            message = f'"{part}" cannot name an agent or its folder; {NAME_RULE}'
            yield document.finding("bad-name", message, "name")


@cache
def _suits(host: str, grants: Grants) -> bool:
    """Whether the host has nothing to say about these grants, which many agents share."""
    return not any(_check_host(HOSTS[host], Document("", {}), {}, grants))


def _check_host(
    host: Host, document: Document, own: Mapping[str, Any], grants: Grants
) -> Iterator[Finding]:
    for key in own:
        if key in host.RESERVED:
            message = f"`{host.NAME}.{key}` cannot be set for one host; use {host.RESERVED[key]}"
            yield document.finding("unknown-key", message, host.NAME, key)
    if Limit.TOOL_LIST not in host.ENFORCES and (grants.restricted or grants.guarded):
        message = f"{host.TITLE} cannot limit an agent's tools; list the others under `hosts`"
        yield document.finding("bad-rule", message, "tools")
        return
    enforceable, reasons = narrow(grants, host.ENFORCES, host.TOOLS)
    for reason in reasons:
        yield document.finding("narrowed", f"{host.TITLE} {reason}", "tools")
    yield from host.check_definition(document, own, enforceable)


def _model(
    host: Host,
    config: Config,
    document: Document,
    own: object,
    fields: Mapping[str, Any],
    findings: list[Finding],
) -> str | None:
    """`own` is the model that the definition sets for this host alone, if it does."""
    name = fields.get("model", "").strip()
    if isinstance(own, str):
        model: str | None = own
    elif name in ("", "default"):
        return None
    else:
        model = config.models.get(name, {}).get(host.NAME) or host.own_model(name)
    problem = host.model_problem(model) if model else None
    if problem:
        at = (host.NAME, "model") if own else ("model",)
        findings.append(document.finding(*problem, *at))
    return model


def _prompt(root: str, config: Config, merged: Merged, host: Host) -> str:
    bodies = [document.body for document in merged.chain]
    for index, document in enumerate(merged.chain):
        if index in merged.templated:
            from agentgen.definitions.templating import render  # Jinja is slow to import.

            bodies[index] = render(root, document, {"vars": config.vars, "host": host.NAME})
    if len(bodies) == 1:
        return bodies[0] if bodies[0].endswith("\n") else f"{bodies[0]}\n"
    return "\n\n".join(body.strip("\n") for body in bodies if body.strip()) + "\n"


def _check_names(agents: list[Agent], documents: Mapping[str, Document]) -> Iterator[Finding]:
    # Case does not count, since macOS and Windows would keep both spellings in one file.
    taken: dict[tuple[str, str], Agent] = {}
    for agent in agents:
        document = documents[agent.source]
        for key in agent.hosts:
            host = HOSTS[key]
            name = host.name_of(agent.path)
            first = taken.setdefault((host.NAME, name.casefold()), agent)
            if first is not agent:
                message = f'{first.source} is also named "{name}"; rename one of them'
                yield document.finding("duplicate-name", message, "name")
            if name in host.BUILT_IN:
                message = f'"{name}" overrides {host.TITLE}\'s own agent; rename it to keep both'
                yield document.finding("overrides-builtin", message, "name")
