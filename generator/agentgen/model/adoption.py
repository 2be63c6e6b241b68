"""A host's agent on its way to becoming a definition."""

import json
from dataclasses import dataclass, field
from typing import Any

from agentgen.findings import Finding
from agentgen.model.document import Document
from agentgen.model.reading import Entry
from agentgen.runtime.rules import Grants


@dataclass
class Adoption:
    entries: list[Entry]
    original: Document
    comments: list[str]
    name: str = ""
    folder: str = ""
    why_host_bound: str = ""  # Why it must not go to other hosts, where it would have more.
    grants: Grants = Grants(())
    fields: dict[str, Any] = field(default_factory=dict)  # The definition's other keys.
    findings: list[Finding] = field(default_factory=list)

    @property
    def hosts(self) -> list[str]:
        """The hosts that the agent comes from."""
        return [entry.host for entry in self.entries]

    def report(self, code: str, message: str, *keys: str) -> None:
        finding = self.original.finding(code, message, *keys)
        if finding not in self.findings:
            self.findings.append(finding)

    def note(self, message: str, *keys: str) -> None:
        self.report("made-explicit", message, *keys)

    def lose(self, message: str, *keys: str) -> None:
        """Name what cannot be carried, on the terminal and in the definition."""
        self.report("not-carried", message, *keys)
        self.comments.append(f"Not carried over: {message}")

    def lose_field(self, key: str, why: str) -> None:
        value = json.dumps(self.original.fields[key], ensure_ascii=False)
        self.lose(f"`{key}: {value}`, since {why}", key)
