"""A project's settings and definitions, loaded together."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from agentgen import config, definitions
from agentgen.definitions import sources
from agentgen.findings import Finding, Rejected
from agentgen.model.agent import Agent
from agentgen.model.document import Document
from agentgen.runtime.names import CONFIG, project_root


class Project(NamedTuple):
    root: str
    config: config.Config
    agents: list[Agent]
    findings: list[Finding]
    documents: Mapping[str, Document]

    @property
    def is_set_up(self) -> bool:
        return bool(self.documents or self.findings) or self.has(CONFIG)

    def has(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self.root, path))

    def is_definition(self, path: str) -> bool:
        return path.startswith(f"{self.config.definitions}/") and sources.is_definition(path)


def load(root: str | None = None, extra: Iterable[str] = ()) -> Project:
    root = root or project_root()
    try:
        settings = config.load(root)
    except Rejected as rejected:
        # Still report the definitions' own faults, but none that the settings might explain.
        defaults = config.from_table({})
        agents, found, documents = definitions.load(root, defaults, extra)
        needs_settings = ("bad-template", "bad-model", "unknown-model", "unknown-tool")
        found = [finding for finding in found if finding.code not in needs_settings]
        return Project(root, defaults, agents, [*rejected.findings, *found], documents)
    return Project(root, settings, *definitions.load(root, settings, extra))
