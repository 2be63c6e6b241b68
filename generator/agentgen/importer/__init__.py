"""Turns the agents that a team already has into definitions."""

import os
import posixpath
import shlex
from collections.abc import Collection, Iterable
from typing import NamedTuple

from agentgen import definitions, discover, files, hosts, markers
from agentgen.definitions import sources
from agentgen.findings import Finding, Rejected
from agentgen.hosts import HOSTS
from agentgen.importer import original
from agentgen.importer.merge import merge_twins
from agentgen.importer.names import Names
from agentgen.importer.text import needs_writable_shell, text_of
from agentgen.model.adoption import Adoption
from agentgen.model.reading import Context, Entry
from agentgen.project import Project


class Imported(NamedTuple):
    sources: dict[str, tuple[str, list[str]]]  # By path: the text, and the files it came from.
    findings: list[Finding]


def convert(
    project: Project, entries: Iterable[Entry], others: Iterable[Entry], asked_for: Collection[str]
) -> Imported:
    """`others` are the project's agents that stay as they are, and keep their names.

    A file that its host skips is imported only if its path is among `asked_for`.
    """
    importer = _Importer(project, asked_for)
    staying = list(filter(importer.is_hand_written, others))
    adoptions = []
    for entry in filter(importer.is_hand_written, entries):
        try:
            adoptions += importer.adopt(entry)
        except Rejected as rejected:
            importer.result.findings.extend(rejected.findings)
            if original.is_replaced(entry):
                staying.append(entry)
    for entry in staying:
        importer.names.reserve(entry)
    adoptions = merge_twins(adoptions)
    for adoption in adoptions:
        importer.names.claim(adoption)
    for adoption in adoptions:
        importer.names.claim_on_other_hosts(adoption)
        importer.add_source(adoption)
    return importer.result


class _Importer:
    def __init__(self, project: Project, asked_for: Collection[str]) -> None:
        self.result = Imported({}, [])
        self.names = Names(project.agents)
        self._project, self._asked_for = project, asked_for
        # Each file that was imported before, with its digest then and its definition.
        self._imported: dict[str, tuple[str, str]] = {}
        self._prompts: set[tuple[str, str]] = set()
        for agent in project.agents:
            self._imported |= {
                path: (hash_, agent.source) for path, hash_ in agent.imported.items()
            }
            self._prompts |= {(agent.name, each.prompt.strip()) for each in agent.hosts.values()}

    def is_hand_written(self, entry: Entry) -> bool:
        """A generated file is not, unless it was copied to a name that no definition has."""
        if entry.absorbed:
            return False
        if not markers.is_marked(entry.text):
            return True
        is_defined = self.names.is_taken(entry.host, discover.declared_name(entry) or "")
        return not is_defined and markers.state(entry.path, entry.text) == "edited"

    def adopt(self, entry: Entry) -> list[Adoption]:
        """The entry's adoption, or none if it has a definition already. Raises Rejected."""
        if entry.path in self._imported:
            self._require_unchanged(entry)
            return []
        self._require_an_agent_of_its_own(entry)
        if original.is_replaced(entry):
            files.require_inside(self._project.root, entry.path)
        adoption = original.start(entry)
        hosts.adopter(entry.host).fill(adoption, self._project.root)
        is_defined = (adoption.name, adoption.original.body.strip()) in self._prompts
        return [] if is_defined and not original.is_replaced(entry) else [adoption]

    def _require_unchanged(self, entry: Entry) -> None:
        digest, source = self._imported[entry.path]
        if markers.digest(entry.text) != digest:
            message = f"this file has changed since it became {source}"
            fix = "delete that and import again"
            raise Rejected(Finding(entry.path, 1, "not-imported", f"{message}; {fix}"))

    def _require_an_agent_of_its_own(self, entry: Entry) -> None:
        host = HOSTS[entry.host]
        if host.MERGES_NAMESAKES and discover.declared_name(entry) in host.BUILT_IN:
            message = f"this adjusts one of {host.TITLE}'s own agents, so it stays as it is"
            raise Rejected(Finding(entry.path, 1, "host-advice", message))
        if entry.path in self._asked_for:
            return
        reading = discover.read(entry, Context())
        if reading.is_skipped:
            cause = next(finding for finding in reading.findings if finding.severity == "error")
            message = (
                f"{host.TITLE} skips this file ({cause.code}), and importing would make it an "
                f"agent; if you want that, run `agentgen import {shlex.quote(entry.path)}`"
            )
            raise Rejected(cause._replace(code="not-imported", message=message))

    def add_source(self, adoption: Adoption) -> None:
        if needs_writable_shell(adoption.grants):
            fix = "delete that to stop it"
            adoption.note(f"its shell could change files, so it has `shell: writable`; {fix}")
        path, name_is_implied = self._free_path(adoption)
        text = text_of(adoption, name_is_implied)
        errors = self._errors(path, text)
        for error in errors:
            message = f"its definition would be invalid: {error.message}"
            self.result.findings.append(adoption.original.finding("not-imported", message))
        if not errors:
            self.result.sources[path] = text, [entry.path for entry in adoption.entries]
            self.result.findings.extend(adoption.findings)

    def _free_path(self, adoption: Adoption) -> tuple[str, bool]:
        """Where the definition goes, and whether that file's name gives the agent's."""
        project = self._project
        name = posixpath.join(adoption.folder, adoption.name)
        path, attempt = sources.path_of(project.config.definitions, name), 0
        while path in self.result.sources or os.path.lexists(os.path.join(project.root, path)):
            attempt += 1
            suffix = adoption.hosts[0] if attempt == 1 else f"{adoption.hosts[0]}-{attempt}"
            path = sources.path_of(project.config.definitions, f"{name}-{suffix}")
        return path, attempt == 0

    def _errors(self, path: str, text: str) -> list[Finding]:
        root, config = self._project.root, self._project.config
        try:
            files.require_inside(root, path)
            alone = definitions.resolve(root, config, {path: sources.parse(path, text)}, [])
        except Rejected as rejected:
            return list(rejected.findings)
        return [finding for finding in alone.findings if finding.severity == "error"]
