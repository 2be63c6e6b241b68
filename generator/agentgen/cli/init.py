"""`init`. It plans every change before it makes one."""

import os
from collections.abc import Sequence

from agentgen import config, definitions, git, hosts, stamp, starter
from agentgen.apply import apply
from agentgen.cli import generate
from agentgen.cli.install import install_for_project
from agentgen.cli.report import print_findings, say
from agentgen.cli.setup import name_root, prepare
from agentgen.definitions import sources
from agentgen.findings import Finding
from agentgen.hosts import HOSTS
from agentgen.model.output import Target
from agentgen.plan import Change, hand_written, list_generated_hosts
from agentgen.project import Project
from agentgen.runtime.errors import UserError
from agentgen.runtime.guard.confine import probe
from agentgen.runtime.names import CONFIG, ROLES, is_repository
from agentgen.runtime.text import did_you_mean
from agentgen.tooling.site import sites


def choices_of(host_names: Sequence[str], pool: bool | None) -> starter.Choices:
    """The settings that the options stand for."""
    choices: dict[str, bool | list[str]] = {}
    names = [name.strip().lower() for given in host_names for name in given.split(",")]
    for name in names:
        if name not in HOSTS:
            fix = did_you_mean(name, HOSTS) or f"; the hosts are {', '.join(HOSTS)}"
            raise UserError(f'there is no host "{name}"{fix}')
    if names:
        choices["hosts"] = list(dict.fromkeys(names))
    if pool is not None:
        choices["pool.enabled"] = pool
    return choices


def init(root: str, targets: Sequence[Target], choices: starter.Choices, dry_run: bool) -> int:
    stamp.refuse_newer(root, targets)
    choices = _keep_existing_hosts(root, targets, choices)
    project, settings = prepare(root, choices, needs_settings=True)
    _say_where(root)
    roles, kept = _roles_to_write(project, targets)
    project = _with_roles(project, roles)
    planned, conflicts = generate.plan_project(project, targets, force=False, add_hook=True)
    if conflicts:
        print_findings(conflicts)
        say("Nothing was written.")
        return 1
    editable = settings + roles
    changes = editable + planned
    if dry_run:
        _print_edits(changes)
    else:
        install_for_project(project.config, targets, changes)
        apply(root, changes)
    generate.print_changes(editable, dry_run)
    generate.print_changes(planned, dry_run)
    generate.print_summary(project, targets, len(changes), dry_run)
    print_findings(kept)
    in_project = targets[0].scope == "project"
    committed = _to_commit(root, changes) if in_project else []
    print_findings(generate.not_committed(root, committed))
    if committed:
        _say_what_to_review(project, committed)
    if not dry_run:
        _say_what_is_next(project, in_project)
    return 1 if kept else 0


def _keep_existing_hosts(
    root: str, targets: Sequence[Target], choices: starter.Choices
) -> starter.Choices:
    """Return `choices` with the project's existing hosts added, so that `init` drops none."""
    configured = config.load(root).hosts
    has_config = os.path.lexists(os.path.join(root, CONFIG))
    existing = configured if has_config else tuple(list_generated_hosts(root, targets))
    named = choices.get("hosts")
    selected = named if isinstance(named, list) else configured
    kept = [name for name in existing if name not in selected]
    if not kept:
        return choices
    say(f"Keeping {' and '.join(kept)}. To drop a host, remove it from `hosts` in {CONFIG}.")
    return {**choices, "hosts": list(dict.fromkeys([*existing, *selected]))}


def _print_edits(changes: Sequence[Change]) -> None:
    """A diff of each file of the user's. The new files would bury these."""
    for change in changes:
        if change.old is not None and change.shared:
            generate.print_diff(change)


def _say_where(root: str) -> None:
    name_root(root)
    top = sites(root)[-1]
    if top.prefix and is_repository(top.folder):
        say(f"These agents are for {top.prefix} alone: start your host in that folder.")
    elif root != os.getcwd():
        say("To give this folder agents of its own, run `agentgen init --here`.")


def _roles_to_write(
    project: Project, targets: Sequence[Target]
) -> tuple[list[Change], list[Finding]]:
    """The files of the roles that the project lacks, and why any such role is left out."""
    names = {agent.name.casefold() for agent in project.agents}
    missing = {}
    for role in ROLES:
        path = sources.path_of(project.config.definitions, role)
        if role not in names and not project.has(path):
            missing[role] = Change(path, None, sources.role_text(role))
    used = [target for target in targets if target.host in project.config.hosts]
    kept = []
    for role, path in hand_written(project.root, used):
        if missing.pop(role, None):
            message = (
                f'your own "{role}" is kept, so the bundled one was left out; adopt yours with '
                "`agentgen import`, or rename it and run `agentgen init` again"
            )
            kept.append(Finding(path, 1, "conflict", message))
    return list(missing.values()), kept


def _with_roles(project: Project, roles: Sequence[Change]) -> Project:
    """The project as `generate` will load it once these are written, in the same order."""
    documents = dict(project.documents)
    for role in roles:
        documents[role.path] = sources.parse(role.path, str(role.new))
    ordered = {path: documents[path] for path in sorted(documents, key=lambda p: p.split("/"))}
    loaded = definitions.resolve(project.root, project.config, ordered, list(project.findings))
    return Project(project.root, project.config, *loaded)


def _to_commit(root: str, changes: Sequence[Change]) -> list[Change]:
    """Some teams commit a file that is meant to be personal."""
    return [
        change
        for change in changes
        if change.wanted is not None and (not change.personal or git.tracks(root, change.path))
    ]


def _say_what_is_next(project: Project, in_project: bool) -> None:
    shell = probe()
    if shell.method is None:
        say(f"\nA read-only shell cannot be confined here ({shell.problem}),")
        say(f"so qa and investigator cannot run commands on their own. {shell.fix}")
    programs = " or ".join(HOSTS[name].PROGRAM for name in project.config.hosts)
    option = "" if in_project else " with the same option"
    say("\nThree things to try:")
    say(f'  1. Start {programs or "your host"}, and say: "Have the planner plan ..."')
    if project.config.has_pool:
        say('  2. Split a goal into tasks for a pool of agents: `agentgen pool draft "GOAL"`')
    else:
        say("  2. See who can do what: `agentgen audit`")
    say(f"  3. Edit {project.config.definitions}/base-*.md, then run `agentgen generate`{option}.")


def _say_what_to_review(project: Project, changes: Sequence[Change]) -> None:
    guard = _guard_files(project, changes)
    edited = []
    for change in changes:
        if change.shared and change.old is not None and change.path not in (CONFIG, *guard):
            edited.append(change.path)
    groups = {
        "The agents and their settings": [f"{project.config.definitions}/base-*.md", CONFIG],
        "What starts the guard": guard,
        "Your files that got new lines": edited,
    }
    say("\nCommit these files. Each teammate installs agentgen and runs `agentgen install` once.")
    say("A reviewer should read these. `agentgen check` proves that the rest is generated.")
    for about, paths in groups.items():
        if paths:
            say(f"  {about}: {', '.join(paths)}")


def _guard_files(project: Project, changes: Sequence[Change]) -> list[str]:
    starts: list[str] = []
    for name in project.config.hosts:
        starts += [f"{HOSTS[name].FOLDER}/{file}" for file in hosts.examiner(name).GUARD_FILES]
    paths = [change.path for change in changes if change.path.startswith(tuple(starts))]
    return [path for path in paths if not os.path.basename(path).startswith(".")]
