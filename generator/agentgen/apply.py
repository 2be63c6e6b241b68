"""The only code that writes or deletes the user's files.

All is written under temporary names first, and then renamed, with the folders in the plan's
order. So a reader sees the old file or the new one, never a part, and a full disk changes nothing.
"""

import contextlib
import os
import shutil
import signal
import threading
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from pathlib import Path

from agentgen.files import BINARY
from agentgen.plan import Change

_WRITERS = 3  # The system can fill several folders at once.
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | BINARY

Batch = dict[str, Change]  # The changes in one folder, by the path that each is written to.


def apply(root: str, changes: Sequence[Change]) -> None:
    deleted = [change.path for change in changes if change.wanted is None]
    with _uninterrupted():
        _write(root, [change for change in changes if change.wanted is not None])
        for path in deleted:
            os.unlink(os.path.join(root, path))
        for folder in sorted({os.path.dirname(path) for path in deleted}, reverse=True):
            _prune(root, os.path.join(root, folder))


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its like, since an agent and its policy must change together."""
    received: list[int] = []
    before = {}
    for stop in signal.Signals:
        if stop.name in ("SIGINT", "SIGTERM", "SIGHUP"):
            before[stop] = signal.signal(stop, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
        for number in received:
            signal.raise_signal(number)


def _write(root: str, changes: Sequence[Change]) -> None:
    batches, renames = _temporary_paths(root, changes)
    try:
        _write_batches(root, batches)
        for temporary, path in renames.items():
            os.replace(temporary, path)
    except BaseException:
        for temporary in renames:
            shutil.rmtree(temporary, ignore_errors=True)
            with contextlib.suppress(OSError):
                os.unlink(temporary)
        raise


def _temporary_paths(root: str, changes: Sequence[Change]) -> tuple[list[Batch], dict[str, str]]:
    """Where to write, and then what to rename. A new folder appears whole, with one rename."""
    suffix = f".{os.getpid()}.tmp"
    batches, renames = [], {}
    for place, named in _by_folder(root, changes).items():
        folder = os.path.realpath(os.path.join(root, place))
        new = _highest_missing(folder)
        if new:
            renames[new + suffix] = new
            staged = new + suffix + folder.removeprefix(new)
            batches.append({f"{staged}/{name}": change for name, change in named.items()})
        else:
            renames.update({f"{folder}/{name}{suffix}": f"{folder}/{name}" for name in named})
            batches.append({f"{folder}/{name}{suffix}": change for name, change in named.items()})
    return batches, renames


def _by_folder(root: str, changes: Sequence[Change]) -> dict[str, dict[str, Change]]:
    """The changes by their folder, and then by their file's name."""
    folders: dict[str, dict[str, Change]] = {}
    for change in changes:
        folder, _, name = change.path.rpartition("/")
        if change.shared:
            folder, name = os.path.split(os.path.realpath(os.path.join(root, change.path)))
        folders.setdefault(folder, {})[name] = change
    return folders


def _highest_missing(folder: str) -> str | None:
    missing = None
    while not os.path.lexists(folder) and folder != missing:
        missing, folder = folder, os.path.dirname(folder)
    return missing


def _write_batches(root: str, batches: list[Batch]) -> None:
    """Write them in threads. Importing concurrent.futures would cost most runs all the gain."""
    remaining = iter(batches)
    errors: list[Exception] = []

    def write_some() -> None:
        try:
            for batch in remaining:
                _write_batch(root, batch)
        except Exception as error:
            errors.append(error)

    writers = [threading.Thread(target=write_some) for _ in range(_WRITERS)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    if errors:
        raise errors[0]


def _write_batch(root: str, batch: Batch) -> None:
    os.makedirs(os.path.dirname(next(iter(batch))), exist_ok=True)
    for temporary, change in batch.items():
        content = str(change.new).encode()
        if change.shared and change.old is not None:
            _create_like(Path(root, change.path), temporary, content)
        else:
            _create(temporary, content)


def _create_like(original: Path, path: str, content: bytes) -> None:
    """Keep the mode and the byte order mark of the user's file."""
    with open(path, "xb") as file:
        shutil.copymode(original, path)
        file.write(BOM_UTF8 * original.read_bytes().startswith(BOM_UTF8) + content)


def _create(path: str, content: bytes) -> None:
    """Write a new file. With `open`, which makes twice the system calls, threads gain little."""
    descriptor = os.open(path, _NEW_FILE, 0o666)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)


def _prune(root: str, folder: str) -> None:
    """Remove the folders that a deletion left empty."""
    with contextlib.suppress(OSError):
        if os.listdir(folder) == ["__pycache__"] and "/runtime" in folder:
            shutil.rmtree(os.path.join(folder, "__pycache__"))
        while os.path.normpath(folder) != root:
            os.rmdir(folder)
            folder = os.path.dirname(folder)
