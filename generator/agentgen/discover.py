"""Finding the files that the hosts would read as agents, and reading them as the hosts would."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from agentgen import conflict_markers, files, hosts
from agentgen.findings import Rejected
from agentgen.hosts import DEFAULT_HOSTS, HOSTS
from agentgen.hosts.entries import is_prose
from agentgen.model.reading import Context, Entry, Found, Reading
from agentgen.runtime.errors import UserError
from agentgen.runtime.names import CONFIG, SUPPORT

_SKIP = (".git", "node_modules", ".venv", "__pycache__", SUPPORT, "worktrees")
_HOST_FOLDERS = [host.FOLDER for host in HOSTS.values()]


def in_project(root: str, chosen: Collection[str] = HOSTS) -> Found:
    """`chosen` are the project's hosts."""
    found = Found([], [], {})
    for host in hosts.watched(chosen):
        hosts.reader(host.NAME).find(root, host.FOLDER, found)
    return found


def read(entry: Entry, context: Context) -> Reading:
    reading = hosts.reader(entry.host).read(entry, context)
    if conflict := conflict_markers.find_conflict(entry.path, entry.text):
        return reading._replace(findings=[conflict, *reading.findings])
    return reading


def declared_name(entry: Entry) -> str | None:
    """What its host would call the agent, as far as that shows without parsing."""
    return HOSTS[entry.host].declared_name(entry.name, entry.text)


def is_whole(root: str, arguments: Sequence[str]) -> bool:
    return not arguments or root in map(os.path.realpath, arguments)


def named_files(root: str, arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each file that the arguments stand for, and the group in which its name must be unique."""
    for argument in arguments:
        if not os.path.exists(argument):
            raise UserError(f"{argument} does not exist")
        path = files.shown_path(root, argument)
        if not os.path.isdir(argument):
            yield path, ""
        elif path != "." or not _looks_like_a_project(root):
            for found in _below(root, path):
                yield found, path


def host_of(path: str) -> str | None:
    """The host whose agent or config file this is, where its place or name alone shows that."""
    entry = _by_place(path, "")
    return entry.host if entry else None


def add_path(root: str, path: str, group: str, found: Found) -> None:
    """Add a file that the user named, wherever it is. Its place or else its keys tell the host."""
    entry = _by_place(path, group)
    if entry is None:
        try:
            text = files.read_text(root, path)
        except Rejected as rejected:
            found.findings.extend(rejected.findings)
            return
        name = posixpath.splitext(posixpath.basename(path))[0]
        entry = Entry(_guess_host(root, path, text), path, name, group, text)
        if is_prose(entry):
            return
    hosts.reader(entry.host).add_file(root, entry, found)


def _by_place(path: str, group: str) -> Entry | None:
    for host in HOSTS.values():
        if posixpath.basename(path) in host.CONFIG_FILES:
            return Entry(host.NAME, path, "", group)
        folder, agents = re.escape(host.FOLDER), "|".join(host.AGENT_FOLDERS)
        match = re.fullmatch(rf"((?:.*/)?{folder})/(?:{agents})/(.+)", path)
        place = match and hosts.place_in(host, match[2])
        if match and place:
            return Entry(host.NAME, path, place, match[1])
    return None


def _guess_host(root: str, path: str, text: str) -> str:
    for folder in reversed(path.replace(".", "").split("/")[-3:-1]):
        if folder in HOSTS:
            return folder
    for name in HOSTS:
        if hosts.reader(name).recognizes(root, path, text):
            return name
    return DEFAULT_HOSTS[0]


def _looks_like_a_project(root: str) -> bool:
    return not {".git", CONFIG, *_HOST_FOLDERS}.isdisjoint(os.listdir(root))


def _below(root: str, folder: str) -> Iterator[str]:
    """The files in any folder that may be agents, definitions or a host's config files."""
    for found, _ in files.walk(root, folder, _SKIP):
        path = found.removeprefix("./")
        *folders, name = path.split("/")
        # The other Markdown files in a host's folder are its commands, rules and skills.
        is_loose = set(folders).isdisjoint(_HOST_FOLDERS) and name != "SKILL.md"
        if (is_loose and name.endswith(".md")) or host_of(path):
            yield path
