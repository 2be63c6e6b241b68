"""`generate` and `check`."""

import time
from collections.abc import Sequence

from agentgen import project as projects
from agentgen import stamp, tooling
from agentgen.apply import apply
from agentgen.cli.install import install_for_project
from agentgen.cli.report import count, print_findings, say
from agentgen.config import DEFAULT_FOLDER
from agentgen.findings import Finding, Rejected, has_errors
from agentgen.hosts import HOSTS
from agentgen.missing_sources import find_missing_sources
from agentgen.model.output import Target
from agentgen.plan import Change, Plan, plan
from agentgen.project import Project
from agentgen.render import render
from agentgen.runtime.errors import UserError
from agentgen.runtime.names import CONFIG
from agentgen.targets import project_targets
from agentgen.unexpected_files import find_unexpected_files

LISTED = 12  # More changes than this are counted by folder.


def generate(targets: Sequence[Target] = (), dry_run: bool = False, force: bool = False) -> int:
    project = _load()
    return _generate(project, targets or project_targets(project.root), dry_run, force)


def _generate(project: Project, targets: Sequence[Target], dry_run: bool, force: bool) -> int:
    changes, conflicts = plan_project(project, targets, force)
    if dry_run:
        for change in changes:
            print_diff(change)
    if conflicts:
        print_findings(conflicts)
        say("Nothing was written.")
        return 1
    if not dry_run:
        install_for_project(project.config, targets, changes)
        apply(project.root, changes)
        print_changes(changes)
    print_summary(project, targets, len(changes), dry_run)
    added = _added_to_earlier_output(changes)
    if added and targets[0].scope == "project":
        print_findings(not_committed(project.root, added))
    return 0


def _added_to_earlier_output(changes: Sequence[Change]) -> list[Change]:
    """The new files that updated ones may need. If git ignores them, a clone gets only half."""
    committed = [change for change in changes if not change.personal]
    if all(change.old is None or change.shared for change in committed):
        return []
    return [change for change in committed if change.old is None]


def not_committed(root: str, changes: Sequence[Change]) -> list[Finding]:
    from agentgen import git  # Most runs add no file, and need not load subprocess.

    paths = [change.path for change in changes]
    by_rule: dict[tuple[str, int, str], list[str]] = {}
    for path, rule in git.ignore_rules(root, paths).items():
        by_rule.setdefault(rule, []).append(path)
    findings = []
    for (source, line, pattern), ignored in by_rule.items():
        message = (
            f'"{pattern}" keeps {count(len(ignored), "file")} from your teammates, such as '
            f"{min(ignored, key=len)}; narrow the pattern, or add them with `git add --force`"
        )
        findings.append(Finding(source, line, "not-committed", message))
    return findings


def watch(targets: Sequence[Target], dry_run: bool, force: bool) -> int:
    """Compares what the sources mean, not their times, so an included file counts too."""
    say("Watching the definitions; press Ctrl-C to stop.")
    last = None
    while True:
        project = _load()
        if project != last:
            last = project
            try:
                _generate(project, targets, dry_run, force)
            except Rejected as rejected:
                print_findings(rejected.findings)
            print(end="", flush=True)
        time.sleep(0.3 + len(project.agents) / 2000)


def check(targets: Sequence[Target] = ()) -> int:
    project = _load()
    targets = targets or project_targets(project.root)
    changes, findings = plan_project(project, targets, force=False, report_unexpected_files=True)
    stale = {}
    for change in changes:
        if not change.personal:
            stale[_runtime_folder(change.path) or change.path] = _stale(change)
    findings += stale.values()
    print_findings(findings)
    if not findings:
        say(f"{count(len(project.agents), 'agent')}: valid and up to date.")
    return 1 if findings else 0


def _load() -> Project:
    project = projects.load()
    folder = project.config.definitions
    if not project.is_set_up:
        raise UserError(f"{project.root} has no {folder}/base-*.md; run `agentgen init` first")
    if folder != DEFAULT_FOLDER and not project.has(folder):
        # Going on would delete every generated agent.
        raise UserError(f"{folder}/ does not exist; mend `definitions` in {CONFIG}, or create it")
    return project


def plan_project(
    project: Project,
    targets: Sequence[Target],
    force: bool,
    add_hook: bool = False,
    report_unexpected_files: bool = False,
) -> Plan:
    """Prints the project's warnings. Raises Rejected if it has errors."""
    stamp.refuse_newer(project.root, targets)  # First, since it may explain the other findings.
    shown = [f for f in project.findings if f.severity != "note" or f.code == "narrowed"]
    if has_errors(shown):
        raise Rejected(*shown)
    print_findings(shown)
    wanted = render(targets, project.agents, project.config)
    tooling_changes: list[Change] = []
    if targets[0].scope == "project":
        edits = tooling.plan(project, targets, wanted, add_hook)
        print_findings(edits.findings)
        wanted = wanted._replace(files={**wanted.files, **edits.outputs})
        tooling_changes = edits.changes
    changes, conflicts = plan(project.root, targets, wanted, force)
    if missing_sources := find_missing_sources(project, targets, changes):
        raise Rejected(*missing_sources)
    if report_unexpected_files:
        known_paths = {*wanted.files, *(change.path for change in changes)}
        known_paths.update(conflict.path for conflict in conflicts)
        conflicts += find_unexpected_files(project.root, targets, known_paths)
    return Plan(changes + tooling_changes, conflicts)


def print_summary(project: Project, targets: Sequence[Target], changed: int, dry_run: bool) -> None:
    hosts = {target.host for target in targets}
    titles = " and ".join(HOSTS[name].TITLE for name in project.config.hosts if name in hosts)
    done = f"{count(changed, 'file')} {'would change' if dry_run else 'changed'}"
    agents = f"{count(len(project.agents), 'agent')} for {titles or 'no host'}"
    say(f"{agents}: {done if changed else 'up to date'}.")


def print_changes(changes: Sequence[Change], dry_run: bool = False) -> None:
    """A file that is the user's too is always named."""
    groups: dict[tuple[str, str, bool], list[str]] = {}
    for change in changes:
        folder = _runtime_folder(change.path) or change.path.rpartition("/")[0]
        groups.setdefault((folder, _verb(change, dry_run), change.shared), []).append(change.path)
    for (folder, verb, shared), paths in sorted(groups.items(), key=lambda group: group[0][0]):
        if len(changes) > LISTED and len(paths) > 2 and not shared:
            paths = [f"{folder}/ ({count(len(paths), 'file')})"]
        say("\n".join(f"{verb} {path}" for path in paths))


def _verb(change: Change, dry_run: bool) -> str:
    if change.wanted is None:
        return "would remove" if dry_run else "removed"
    if change.old is None:
        return "would write" if dry_run else "wrote"
    return "would update" if dry_run else "updated"


def _runtime_folder(path: str) -> str | None:
    """Return the directory of the runtime that releases up to 0.2.0 committed, if it has `path`."""
    support, runtime, _ = path.partition("agentgen/runtime/")
    return support + runtime[:-1] if runtime else None


def _stale(change: Change) -> Finding:
    if change.shared:
        problem = "agentgen's lines in this file are missing or out of date"
    elif change.wanted is None:
        problem = (
            "this file is left over from a definition that is gone, or from an earlier release"
        )
    elif change.old is None:
        problem = "this file is missing"
    else:
        problem = "this file is out of date"
    return Finding(change.path, 1, "stale", f"{problem}; run `agentgen generate`")


def print_diff(change: Change) -> None:
    import difflib  # Only a dry run needs it.

    old, new = ((text or "").splitlines() for text in (change.old, change.new))
    before = "/dev/null" if change.old is None else change.path
    after = "/dev/null" if change.wanted is None else change.path
    lines = difflib.unified_diff(old, new, before, after, lineterm="")
    say("\n".join(lines).expandtabs() or f"{change.path}: only its line ends would change")
