"""The difference between the wanted files and the disk. Dry run, check and write all use it."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentgen import files, markers, settings
from agentgen.findings import Finding, Rejected
from agentgen.hosts import claude
from agentgen.runtime.errors import UserError
from agentgen.targets import SUPPORT_FOLDERS, Output, Target, Wanted

_NOT_TEXT = "\0"  # Stands for a link, or a file that we could not have written.


class Change(NamedTuple):
    """None is a file that does not exist."""

    path: str
    old: str | None
    new: str | None
    shared: bool = False  # The file is the user's too: keep its mode, and write through a link.


class Plan(NamedTuple):
    changes: list[Change]
    conflicts: list[Finding]


def plan(root: str, targets: Sequence[Target], wanted: Wanted, force: bool = False) -> Plan:
    """Changes come in a safe order: hooks and policies before agents, deletions last."""
    origin = targets[0].origin
    own = os.path.realpath(os.path.join(root, claude.FOLDER))
    if not origin and own == os.path.realpath(claude.global_folder()):
        raise UserError(f"{own} is for all projects; add --global, or run this in a project")
    disk = {}
    for path, text in (found for target in targets for found in _survey(root, target)):
        output = wanted.files.get(path)
        disk[path] = output.text if output and output.text == text else text  # Held once.
    folders = _check_folders(root, [*wanted.files, *disk], inside=not origin)
    # The survey misses what is behind a linked folder, or spelt in another letter case on macOS.
    for path in (path for path in wanted.files if path not in disk):
        if path.rpartition("/")[0] in folders and os.path.lexists(os.path.join(root, path)):
            disk[path] = _text(root, path)
    for path in wanted.imported.keys() & disk.keys():
        disk[path] = _text(root, path)  # Through a link too: replacing that leaves its target.
    result = Plan([], [])
    for target in targets:
        if target.host is claude:
            _plan_settings(root, target, wanted, force, result)

    for path in (*wanted.files, *(path for path in disk if path not in wanted.files)):
        output, old = wanted.files.get(path), disk.get(path)
        new = output.text if output else None
        if old == new:
            continue
        state = "ours" if old is None else _state(origin, path, old, wanted)
        if state == "foreign" and (output is None or output.optional):
            result.conflicts.extend(_name_clash(targets, wanted, path, old or ""))
        elif old == _NOT_TEXT and os.path.isdir(os.path.join(root, path)):
            message = "a folder is where this file should go; move it away"
            result.conflicts.append(Finding(path, 1, "conflict", message))
        elif state == "ours" or force:
            result.changes.append(Change(path, old, new))
        else:
            result.conflicts.append(Finding(path, 1, "conflict", _why(state, output, origin)))
    return result


def _state(origin: str, path: str, old: str, wanted: Wanted) -> markers.State:
    if path in wanted.imported and wanted.imported[path] == markers.digest(old):
        return "ours"
    state = markers.state(origin + path, old)
    if state == "edited" and not origin and _is_copy(path, old, wanted):
        return "foreign"
    # The source has had the same edit, as when a formatter ran over both.
    if state == "edited" and not origin and path in wanted.files:
        is_same = markers.unsealed(old) == markers.unsealed(wanted.files[path].text)
        return "ours" if is_same else state
    return state


def _is_copy(path: str, text: str, wanted: Wanted) -> bool:
    """Whether the definition that its marker names is still generated, to another file."""
    sources = (source for names in wanted.names.values() for source in names.values())
    return path not in wanted.files and any(markers.is_from(text, source) for source in sources)


def _text(root: str, path: str) -> str:
    try:
        return files.read_text(root, path)
    except Rejected:
        return _NOT_TEXT


def _survey(root: str, target: Target) -> Iterator[tuple[str, str]]:
    """The text of each file in the places where we write."""
    folders = [f"{target.folder}/{name}" for name in target.host.AGENT_FOLDERS]
    folders += [f"{target.folder}/{name}" for name in target.host.OTHER_FOLDERS]
    found = [entry for folder in folders for entry in files.walk(root, folder, ("node_modules",))]
    for path, is_link in found + _support_files(root, target):
        yield path, _NOT_TEXT if is_link else _text(root, path)


def _support_files(root: str, target: Target) -> list[tuple[str, bool]]:
    """Pool runs live here too, and may hold whole worktrees."""
    folder = os.path.join(root, target.support)
    names = set(os.listdir(folder)) if os.path.isdir(folder) else set()
    return list(files.walk(root, target.support, {*names, "__pycache__"} - {*SUPPORT_FOLDERS}))


def _check_folders(root: str, paths: list[str], inside: bool) -> set[str]:
    """The folders of these paths that exist already. Raises Rejected."""
    real: dict[str, str] = {}
    for folder in dict.fromkeys(path.rpartition("/")[0] for path in paths):
        if inside:
            files.require_inside(root, folder)
        other = real.setdefault(os.path.realpath(os.path.join(root, folder)), folder)
        if other != folder:
            message = f"this is the same folder as {other}; replace the link with a real folder"
            raise Rejected(Finding(folder, 1, "conflict", message))
    return {folder for place, folder in real.items() if os.path.isdir(place)}


def _plan_settings(root: str, target: Target, wanted: Wanted, force: bool, result: Plan) -> None:
    path = f"{target.folder}/{claude.SETTINGS}"
    hooks = wanted.hooks.get(target.folder, {})
    exists = os.path.exists(os.path.join(root, path))
    try:
        old = files.read_raw(root, path) if exists else None
        new = settings.merge(path, old, hooks, force)
        if new != old:
            if target.scope == "project":
                files.require_inside(root, path)
            result.changes.append(Change(path, old, new, shared=True))
    except Rejected as rejected:
        result.conflicts.extend(rejected.findings)


def hand_written(root: str, targets: Sequence[Target]) -> Iterator[tuple[str, str]]:
    """The name and the path of each agent that is the user's own."""
    for target in targets:
        for path, text in _survey(root, target):
            if not markers.is_marked(text) and (name := _agent_name(target, path, text)):
                yield name, path


def _agent_name(target: Target, path: str, text: str) -> str | None:
    for folder in target.host.AGENT_FOLDERS:
        below = path.removeprefix(f"{target.folder}/{folder}/")
        if below != path and path.endswith(".md"):
            return target.host.declared_name(below, text)
    return None


def _name_clash(
    targets: Sequence[Target], wanted: Wanted, path: str, text: str
) -> Iterator[Finding]:
    """Given two files with one name, a host picks one or merges them, and says nothing."""
    for target in targets:
        name = _agent_name(target, path, text)
        if name and (source := wanted.names.get(target.folder, {}).get(name)):
            message = f'this file and {source} both define "{name}"; {_ADOPT}'
            yield Finding(path, 1, "conflict", message)


_ADOPT = "rename one, or delete the definition and adopt this file with `agentgen import`"


def _why(state: markers.State, output: Output | None, origin: str) -> str:
    if state == "foreign":
        fix = _ADOPT if output and "/agents/" in output.path else "move it away"
        return f"agentgen did not write this file and would replace it; {fix} (--force discards it)"
    edited = "was edited, or generated from another project" if origin else "was edited"
    if output is None:
        fix = 'delete it, or delete its "Generated by agentgen" line to keep it as your own'
        return f"this generated file {edited} and is no longer wanted; {fix}"
    fix = "move the edit to its source (--dry-run --force shows it), then generate with --force"
    return f"this generated file {edited}; {fix}"
