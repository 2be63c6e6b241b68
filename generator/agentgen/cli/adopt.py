"""`import`."""

from collections.abc import Sequence

from agentgen import discover, importer
from agentgen.apply import apply
from agentgen.cli.report import count, print_findings, say
from agentgen.cli.setup import prepare
from agentgen.findings import Finding, Rejected, has_errors
from agentgen.model.reading import Found
from agentgen.plan import Change
from agentgen.project import Project
from agentgen.runtime.names import project_root


def adopt(paths: Sequence[str] = (), dry_run: bool = False) -> int:
    project, changes = prepare(project_root(), {})
    if has_errors(project.findings):
        raise Rejected(*project.findings)
    sources, findings = _convert(project, paths)
    if sources and not dry_run:
        changes += [Change(path, None, text) for path, (text, _) in sources.items()]
        apply(project.root, changes)
    for path, (_, origins) in sources.items():
        say(f"{'would write' if dry_run else 'wrote'} {path} from {' and '.join(origins)}")
    print_findings(findings)
    _sum_up(len(sources), findings, dry_run)
    has_clash = any(finding.code == "name-clash" for finding in findings)
    return 1 if has_errors(findings) or has_clash else 0


def _convert(project: Project, paths: Sequence[str]) -> importer.Imported:
    present = discover.in_project(project.root, project.config.hosts)
    named = dict(discover.named_files(project.root, paths))
    if not named and discover.is_whole(project.root, paths):
        chosen = present
    else:
        chosen = _named_agents(project, named, present)
    picked = {entry.path for entry in chosen.entries}
    others = [entry for entry in present.entries if entry.path not in picked]
    # A file that only lies in a named folder has that folder for its group.
    asked_for = {path for path, group in named.items() if not group}
    imported = importer.convert(project, chosen.entries, others, asked_for)
    imported.findings.extend(chosen.findings)
    return imported


def _named_agents(project: Project, named: dict[str, str], present: Found) -> Found:
    chosen = Found([entry for entry in present.entries if entry.path in named], [], {})
    known = {entry.path for entry in chosen.entries}
    for path, group in named.items():
        if path not in known and not project.is_definition(path):
            discover.add_path(project.root, path, group, chosen)
    return chosen


def _sum_up(written: int, findings: list[Finding], dry_run: bool) -> None:
    failed = len({finding.path for finding in findings if finding.severity == "error"})
    if not written and not failed:
        say("There is nothing new to import.")
        return
    left = f"; {count(failed, 'file')} left as found" if failed else ""
    say(f"{count(written, 'definition')}{' to write' if dry_run else ''}{left}.")
    if written and not dry_run:
        say("Read them, then run `agentgen generate`, which replaces the imported files.")
