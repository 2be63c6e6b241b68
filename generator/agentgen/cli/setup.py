"""`new` and `remove`, and what the commands that write definitions have in common."""

import os
import re
import tomllib
from collections.abc import Sequence

from agentgen import config, definitions, documents, files, layout, stamp, starter, tooling
from agentgen.apply import apply
from agentgen.cli.generate import print_changes
from agentgen.cli.report import print_findings, say
from agentgen.definitions import sources
from agentgen.findings import Finding, Rejected, has_errors
from agentgen.hosts import HOSTS
from agentgen.model.output import Target, Wanted
from agentgen.plan import Change, plan
from agentgen.project import Project
from agentgen.runtime.errors import UserError
from agentgen.runtime.names import CONFIG, ROLES, project_root
from agentgen.texts import fill


def prepare(
    root: str, choices: starter.Choices, needs_settings: bool = False
) -> tuple[Project, list[Change]]:
    """The project as it will be with these choices, and the change that records them.

    Before the first definition is written, this also chooses their folder. Raises Rejected.
    """
    config.load(root)  # This raises if the file is invalid.
    old = files.read_raw(root, CONFIG) if os.path.lexists(os.path.join(root, CONFIG)) else None
    choices = {**choices, **_choice_of_folder(root, old or "")}
    new = old
    if old is not None:
        new = starter.with_choices(old, choices)
    elif choices or needs_settings:
        new = starter.with_choices(starter.settings(), {**choices, **starter.install_source()})
    settings = config.parse(files.with_lf(new or ""))
    project = Project(root, settings, *definitions.load(root, settings))
    return project, [Change(CONFIG, old, new, shared=True)] if new != old else []


def _choice_of_folder(root: str, settings: str) -> starter.Choices:
    reason = None if "definitions" in tomllib.loads(settings) else layout.why_not_usual(root)
    if reason is None:
        return {}
    say(f"The definitions go in {layout.HIDDEN}/, because {reason}.")
    return {"definitions": layout.HIDDEN}


def name_root(root: str) -> None:
    if root != os.path.realpath(os.getcwd()):
        say(f"The project's root is {root}.")


def new(name: str, description: str | None, tools: str | None, extends: str | None) -> int:
    project, changes = prepare(project_root(), {})
    folder = project.config.definitions
    name = name.replace("\\", "/").removeprefix(f"{folder}/")
    name = re.sub(r"(?<![^/])base-(?=[^/]+$)|\.md$", "", name)
    if not all(map(definitions.is_name, name.split("/"))):
        raise UserError(f'"{name}" cannot name an agent; {definitions.NAME_RULE}')
    path = sources.path_of(folder, name)
    files.require_inside(project.root, path)
    if project.has(path):
        raise UserError(f"{path} already exists; edit it, or choose another name")
    text = _first_draft(name, description, tools, extends)
    with_new = {**project.documents, path: sources.parse(path, text)}
    found = definitions.resolve(project.root, project.config, with_new, []).findings
    own = [finding for finding in found if finding.path == path]
    if has_errors(own):
        raise UserError("\n".join(finding.message for finding in own))
    print_findings(own)
    changes.append(Change(path, None, text))
    apply(project.root, changes)
    print_changes(changes)
    say("Write its description and prompt, then run `agentgen generate`.")
    return 0


def _first_draft(name: str, description: str | None, tools: str | None, extends: str | None) -> str:
    if tools is None and not extends:
        tools = "Read, Glob, Grep"
    fields = {
        "extends": extends,
        "description": description or f"Use when the user asks for {name} by name.",
        "tools": tools,
    }
    given = {key: value for key, value in fields.items() if value is not None}
    frontmatter = documents.dump(given)
    return fill("templates", "definition.md.jinja", frontmatter=frontmatter, extends=extends)


def remove(targets: Sequence[Target], dry_run: bool, force: bool) -> int:
    root = project_root()
    name_root(root)
    stamp.refuse_newer(root, targets)
    changes, conflicts = plan(root, targets, Wanted(), force)
    if targets[0].scope == "project":
        try:
            settings = config.load(root)
        except Rejected as rejected:
            print_findings(rejected.findings)
            settings = config.from_table({})
        edits = tooling.plan_removal(root, settings)
        print_findings(edits.findings)
        changes += edits.changes + _untouched_by_the_user(root, settings.definitions)
    if dry_run:
        say("Dry run; nothing is changed.")
    else:
        apply(root, changes)
    print_changes(changes, dry_run)
    print_findings(conflicts)
    if conflicts:
        _say_what_is_kept(targets, conflicts)
    elif not changes:
        say("Nothing of agentgen's is here.")
    return 1 if conflicts else 0


def _say_what_is_kept(targets: Sequence[Target], conflicts: Sequence[Finding]) -> None:
    say("Edited files were kept. The guard is gone, and with it patterns and read-only shells.")
    for target in targets:
        if any(conflict.path.startswith(f"{target.folder}/") for conflict in conflicts):
            host = HOSTS[target.host]
            say(f"In {host.TITLE}, a kept agent that needed it {host.WITHOUT_GUARD}")


def _untouched_by_the_user(root: str, folder: str) -> list[Change]:
    """The roles and the settings, where they are still as `init` left them."""
    gone = {}
    for role in ROLES:
        path = sources.path_of(folder, role)
        text = _own_text(root, path)
        if starter.is_untouched_role(role, text):
            gone[path] = text
    found = [path for path, _ in files.walk(root, folder) if sources.is_definition(path)]
    settings = _own_text(root, CONFIG)
    if not all(path in gone for path in found):
        say(f"Your own definitions stay in {folder}/, with {CONFIG}.")
    elif starter.is_untouched_settings(settings):
        gone[CONFIG] = settings
    return [Change(path, text, None) for path, text in gone.items()]


def _own_text(root: str, path: str) -> str:
    """Empty for a file that `init` cannot have written."""
    try:
        return files.read_raw(root, path) if files.is_inside(root, path) else ""
    except Rejected:
        return ""
