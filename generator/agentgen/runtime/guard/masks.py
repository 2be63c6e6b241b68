"""Builds the mounts that hide denied paths in a mount namespace."""

from __future__ import annotations

import os
import zlib

from . import repository, store, system
from .ignored import run_git
from .scope import Scope

MAX_MASK_COUNT = 2000  # bubblewrap takes 9,000 arguments, three for each mount.
_BATCH_SIZE = 2000  # Paths on one git command line.


def build_masks(scope: Scope) -> dict[str, str]:
    """Map each path to hide to the path to mount on it, read-only and with `nodev`.

    With `nodev`, opening /dev/null fails with EACCES, even for root.
    """
    if not scope.denied_paths:
        return {}
    if len(scope.denied_paths) > MAX_MASK_COUNT:
        raise OSError(
            f"the agent's Read rules match {len(scope.denied_paths)} paths, and at most "
            f"{MAX_MASK_COUNT} can be hidden; deny their directories instead"
        )
    directory = store.folder_for(scope.owner, scope)
    empty_directory = os.path.join(directory, "empty")
    os.makedirs(empty_directory, exist_ok=True)
    masks = {}
    for tree in {repository.work_tree(os.path.dirname(path)) for path in scope.denied_paths}:
        masks.update(_build_index_mask(tree, scope.denied_paths, directory))
    for path in scope.denied_paths:
        masks[path] = empty_directory if os.path.isdir(path) else os.devnull
    return masks


def _build_index_mask(tree: str, denied_paths: list[str], directory: str) -> dict[str, str]:
    """Replace the index with a copy in which the tracked `denied_paths` are skip-worktree.

    Otherwise git would report them as deleted, and `git diff` would print their content.
    """
    index = repository.find_index(tree)
    if not os.path.isfile(index):
        return {}
    status = os.stat(index)
    key = repr((index, status.st_ino, status.st_ctime_ns, status.st_size, denied_paths))
    copy = os.path.join(directory, f"{zlib.crc32(key.encode()):08x}.index")
    if not os.path.exists(copy):
        _write_index_copy(tree, index, denied_paths, copy)
    return {index: copy} if os.path.getsize(copy) else {}


def _write_index_copy(tree: str, index: str, denied_paths: list[str], copy: str) -> None:
    """If git tracks none of `denied_paths`, the copy is an empty file."""
    from .denied_paths import list_tracked_files  # It imports `re`, which is slow.

    tracked_files = list_tracked_files(tree, denied_paths)
    temporary = f"{copy}.{os.getpid()}.new"
    system.write(temporary, system.read(index) if tracked_files else b"")
    modified = os.stat(index).st_mtime_ns  # git compares this with each entry's mtime.
    os.utime(temporary, ns=(modified, modified))
    options = ("-c", "core.splitIndex=false", "-c", f"core.hooksPath={os.devnull}")
    for start in range(0, len(tracked_files), _BATCH_SIZE):
        batch = tracked_files[start : start + _BATCH_SIZE]
        update = ("update-index", "--skip-worktree", "--", *batch)
        run_git(tree, *options, *update, GIT_INDEX_FILE=temporary)
    os.replace(temporary, copy)
