"""What we have to say about a file, and the table of stable codes."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]

# An error fails to load, stops the host or loses a restriction. A warning is probably not meant.
CODES: dict[str, tuple[Severity, str]] = {
    # Any file
    "unreadable": ("error", "The file cannot be read as UTF-8 text."),
    "too-large": ("error", "The file is over 1 MB, or its YAML nests or expands too far."),
    "outside-project": ("error", "A link or a path leads out of the project."),
    "no-frontmatter": ("error", "The file has no frontmatter, or text stands above it."),
    "bad-syntax": ("error", "The YAML, TOML or JSON does not parse."),
    "conflict-marker": ("error", "The file has an unresolved merge conflict."),
    "duplicate-key": ("error", "A key appears twice."),
    "missing-key": ("error", "A required key is absent or empty."),
    "bad-value": ("error", "A value has the wrong type or is not one of the allowed ones."),
    "duplicate-name": ("error", "Two agents have one name."),
    "bad-name": ("error", "The name is not usable."),
    "bad-model": ("error", "The agent loads, and then every run fails on its model."),
    "unknown-model": ("warning", "The model is not one that the host knows."),
    "unknown-tool": ("warning", "A tool name is not known, so it grants nothing."),
    "old-tool": ("warning", "A tool has been renamed or removed, so it grants nothing."),
    "lost-denial": ("error", "A restriction names a tool that does not exist."),
    "granted-and-denied": ("warning", "A tool is both granted and denied."),
    "empty-prompt": ("warning", "The agent has no prompt."),
    "overrides-builtin": ("warning", "The name replaces one of the host's own agents."),
    "read-only-writes": ("warning", "The agent says that it is read-only and can edit files."),
    "prompt-needs-shell": ("warning", "The prompt asks for a command, and there is no shell."),
    "ignored-restriction": ("error", "The host ignores a key that was meant to limit the agent."),
    "ignored-value": ("warning", "The host ignores a key or its value."),
    "extra-key": ("note", "The host has no use for a key."),
    # Definitions, agentgen.toml and task files
    "unknown-key": ("error", "The key is not part of the format."),
    "bad-rule": ("error", "A rule in `tools`, `ask` or `deny` cannot be read or enforced."),
    "bad-extends": ("error", "`extends` names nothing, or goes round in a circle."),
    "bad-template": ("error", "The body does not render."),
    "not-a-definition": ("warning", "A file among the definitions is skipped for its name."),
    "narrowed": ("note", "A host gives the agent less than its definition grants."),
    "shell-reads": ("warning", "The agent's shell can read a path that `deny` or `ask` restricts."),
    "bad-task": ("error", "A task file would not start."),
    # Host files
    "bad-hook": ("error", "A broken or misplaced hook makes the host skip the agent."),
    "adds-tools": ("error", "A field gives the agent tools that `tools` leaves out."),
    "cut-frontmatter": ("error", "The host ends the frontmatter early, at `---` in a value."),
    "fragile-yaml": ("warning", "The YAML is invalid and loads only because the host repairs it."),
    "cut-description": ("warning", "An unquoted ` #` ends the description early."),
    "no-description": ("warning", "The host has nothing to pick the agent by."),
    "all-tools": ("warning", "`tools` is absent, so the agent has every tool."),
    "no-tools": ("warning", "The agent has no tools."),
    "no-valid-tool": ("error", "No tool name is valid, so the host refuses to start the agent."),
    "pattern-ignored": ("error", "The host ignores the pattern and grants the whole tool."),
    "weak-limit": ("warning", "The setting looks like a limit and does not hold."),
    "shell-writes": ("note", "The agent cannot edit, but its shell can change files."),
    "cancelled-denial": ("error", "A later rule cancels a `deny` or an `ask`."),
    "cancelled-rule": ("warning", "A later, stricter rule cancels this one."),
    "overrides-user": ("error", "An agent's rule beats a `deny` in the user's own settings."),
    "may-override-user": ("note", "An agent's `allow` beats whatever rules its user has."),
    "one-version": ("warning", "A setting holds on only one major version of the host."),
    "renamed": ("warning", "`name` hides the agent from its file name."),
    "merged-agent": ("warning", "The host merges two agents of one name."),
    "host-advice": ("note", "The setting works, with a catch."),
    # Import
    "not-imported": ("error", "The agent could not be turned into a definition."),
    "name-clash": ("warning", "Different agents had one name; both were kept."),
    "not-carried": ("warning", "Part of the agent has no place in a definition."),
    "made-explicit": ("note", "The definition spells out what the host did or the author meant."),
    # Generated files
    "conflict": ("error", "A file that agentgen did not write, or that was edited, is in the way."),
    "stale": ("error", "A generated file is missing, out of date or left over."),
    "missing-source": ("error", "The source of generated agents is unavailable, not deleted."),
    "unexpected-file": ("error", "A hand-written file has a path reserved for generated files."),
    "newer-output": ("error", "A later version of agentgen wrote the generated files."),
    "not-committed": ("warning", "git ignores a file that teammates need."),
    "tool-settings": ("warning", "A linter's or pre-commit's settings need a change by hand."),
}


class Finding(NamedTuple):
    """The message gives the problem and then the fix."""

    path: str
    line: int
    code: str
    message: str

    @property
    def severity(self) -> Severity:
        return CODES[self.code][0]


class Rejected(Exception):
    """These findings stop the work on a file, or on the whole run."""

    def __init__(self, *findings: Finding) -> None:
        self.findings = findings


def has_errors(findings: list[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
