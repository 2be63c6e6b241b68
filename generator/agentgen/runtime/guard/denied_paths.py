"""Expands an agent's `Read(...)` restrictions to the existing paths that the sandbox must hide."""

from __future__ import annotations

import marshal
import os
import time
import zlib
from collections.abc import Callable, Iterator

from . import checkouts, paths, repository, system
from .ignored import Listing

# A directory modified this recently could be modified again without a new ctime.
_TIMESTAMP_RESOLUTION_NS = 2 * 10**9
# The ctime of a directory, its entries that match a name pattern, and its subdirectories.
_Scan = tuple[int, list[str], list[str]]


def find_denied_paths(
    patterns: list[str], project: str, trees: list[str], cache_directory: str | None = None
) -> list[str]:
    """Return the real paths of the files and directories that match, none inside another.

    A recursive pattern that starts at the home directory or above is searched only in `trees`.
    """
    roots = list(dict.fromkeys([project, *checkouts.map_project_roots(project, trees).values()]))
    candidates: list[tuple[str, str]] = []
    searches: dict[str, list[str]] = {}  # The directories to search recursively for each pattern.
    for pattern in patterns:
        anchor, segments = paths.split(pattern)
        while segments[-1:] == ["**"]:
            segments.pop()
        prefix = segments[: segments.index("**")] if "**" in segments else segments
        starts = [
            path for root in ([anchor] if anchor else roots) for path in _expand_glob(root, prefix)
        ]
        if prefix == segments:
            candidates += [(pattern, path) for path in starts]
        elif not (anchor or prefix):
            searches[pattern] = trees
        else:
            home = os.path.expanduser("~")
            is_too_wide = anchor and any(repository.inside(home, start) for start in starts)
            searches[pattern] = trees if is_too_wide else starts
    for path in _search_by_name(searches, cache_directory):
        candidates += [(pattern, path) for pattern in searches]
    matches = {path for pattern, path in candidates if paths.matches(pattern, path, roots, True)}
    real_paths = set(map(os.path.realpath, matches))
    return sorted(
        path
        for path in real_paths
        if (os.path.isfile(path) or os.path.isdir(path))
        and real_paths.isdisjoint(repository.ancestors(path)[1:])
    )


def list_tracked_files(tree: str, denied_paths: list[str]) -> list[str]:
    """Return the files at or below `denied_paths` that git tracks in `tree`, relative to it."""
    inside_tree = [path for path in denied_paths if repository.inside(path, tree)]
    if not inside_tree:
        return []
    pathspecs = [f":(literal){os.path.relpath(path, tree)}" for path in inside_tree]
    return list(dict.fromkeys(Listing(tree, "--", *pathspecs).paths()))


def _expand_glob(root: str, segments: list[str]) -> list[str]:
    """Return the paths below `root` that `segments` may match, following symlinks."""
    found = [root]
    for segment in segments:
        is_match = paths.compile_name_matcher([segment])
        parents, found = found, []
        for parent in parents:
            # `segment` may exist without being listed: it is `..`, or `parent` is not readable.
            names = {segment, *(os.listdir(parent) if _can_list(parent) else ())}
            found += [os.path.join(parent, name) for name in names if is_match(name)]
    return found


def _can_list(path: str) -> bool:
    return os.path.isdir(path) and os.access(path, os.R_OK)


def _search_by_name(searches: dict[str, list[str]], cache_directory: str | None) -> Iterator[str]:
    """Yield each path whose name matches the last segment of one of the patterns.

    Only directories whose ctime differs from the cached one are listed again.
    """
    if not searches:
        return
    names = list(map(paths.get_last_segment, searches))
    is_match = paths.compile_name_matcher(names)
    cache_path = f"{cache_directory}/{zlib.crc32(repr(names).encode()):08x}.scans"
    cached = _load_scans(cache_path) if cache_directory else {}
    scans: dict[str, _Scan] = {}
    newest_cacheable = time.time_ns() - _TIMESTAMP_RESOLUTION_NS
    pending = [directory for directories in searches.values() for directory in directories]
    while pending:
        directory = pending.pop()
        if directory in scans:
            continue
        try:
            ctime = os.stat(directory).st_ctime_ns
            scan = cached.get(directory)
            if scan is None or scan[0] != ctime:
                scan = (ctime if ctime < newest_cacheable else 0, *_scan(directory, is_match))
        except OSError:
            continue  # It is not a directory, or the command could not list it either.
        scans[directory] = scan
        yield from scan[1]
        pending += scan[2]
    if cache_directory and scans != cached:
        system.write(cache_path, marshal.dumps(scans))


def _scan(directory: str, is_match: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    matches, subdirectories = [], []
    with os.scandir(directory) as entries:
        for entry in entries:
            if is_match(entry.name):
                matches.append(entry.path)
            if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                subdirectories.append(entry.path)
    return matches, subdirectories


def _load_scans(path: str) -> dict[str, _Scan]:
    try:
        scans: dict[str, _Scan] = marshal.loads(system.read(path))
    except (EOFError, ValueError, TypeError):
        return {}
    return scans
