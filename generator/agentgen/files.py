"""Finding and reading the project's files. Paths are strings, relative to the root or absolute."""

import json
import os
import re
from collections.abc import Container, Iterator
from typing import Any

from agentgen.findings import Finding, Rejected
from agentgen.runtime.guard.repository import inside

KeyPath = tuple[str | int, ...]

MAX_BYTES = 1024 * 1024
BINARY: int = getattr(os, "O_BINARY", 0)  # Without this flag, Windows changes line ends.


def absolute(path: str) -> str:
    """With forward slashes, as all our paths have on Windows too."""
    return os.path.abspath(path).replace(os.sep, "/")


def shown_path(root: str, typed: str) -> str:
    """A path that the user typed: relative to the root if it lies inside, and else absolute."""
    folder, name = os.path.split(os.path.abspath(typed))
    path = os.path.join(os.path.realpath(folder), name)
    if inside(path, root):
        path = os.path.relpath(path, root)
    return path.replace(os.sep, "/")


def is_inside(root: str, path: str) -> bool:
    return inside(os.path.realpath(os.path.join(root, path)), root)


def require_inside(root: str, path: str) -> None:
    if not is_inside(root, path):
        message = "this leads outside the project; replace the link with a real file or folder"
        raise Rejected(Finding(path, 1, "outside-project", message))


def walk(root: str, folder: str, skip: Container[str] = ()) -> Iterator[tuple[str, bool]]:
    """Each file or link below `folder`, in a stable order, and whether it is a link.

    `skip` contains the names or the paths of directories to exclude.
    """
    try:
        entries = sorted(os.scandir(os.path.join(root, folder)), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in skip and f"{folder}/{entry.name}" not in skip:
                yield from walk(root, f"{folder}/{entry.name}", skip)
        elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
            yield f"{folder}/{entry.name}", entry.is_symlink()


def read_raw(root: str, path: str) -> str:
    """The text with its line ends as saved."""
    try:
        content = _first_bytes(os.path.join(root, path))
        if len(content) > MAX_BYTES:
            raise Rejected(Finding(path, 1, "too-large", "the file is over 1 MB; shorten it"))
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = "this is not UTF-8 text; save the file as UTF-8"
        raise Rejected(Finding(path, line, "unreadable", message)) from None
    except OSError as error:
        message = f"cannot read this file: {error.strerror}"
        raise Rejected(Finding(path, 1, "unreadable", message)) from None


def _first_bytes(path: str) -> bytes:
    """All, or just over the limit. On thousands of small files `open` takes twice as long."""
    descriptor = os.open(path, os.O_RDONLY | BINARY)
    try:
        content = b""
        while len(content) <= MAX_BYTES and (more := os.read(descriptor, 65536)):
            content += more
        return content
    finally:
        os.close(descriptor)


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n") if "\r" in text else text


def read_text(root: str, path: str) -> str:
    return with_lf(read_raw(root, path))


def line_of(text: str, keys: KeyPath) -> int:
    """The line of a key in TOML or JSON, whose parsers keep none: each is sought after the last."""
    position = 0
    for key in (key for key in keys if isinstance(key, str)):
        pattern = rf"^[^#\n]*?(?<![\w-]){re.escape(key)}['\"]?\s*[=:.\]]"
        if match := re.compile(pattern, re.MULTILINE).search(text, position):
            position = match.start()
    return text.count("\n", 0, position) + 1


def bundled(package: str, name: str = "") -> str:
    """The path of a file or folder that ships with agentgen, such as ("templates", "x.jinja")."""
    # importlib.resources would add a tenth to a small run, and wheels are installed unzipped.
    module = __import__(f"agentgen.{package}", fromlist=["__file__"])
    return os.path.join(os.path.dirname(str(module.__file__)), name)


def read_bundled(package: str, name: str) -> str:
    return read_text("", bundled(package, name))


def read_bundled_json(package: str, name: str) -> dict[str, Any]:
    value: dict[str, Any] = json.loads(read_bundled(package, name))
    return value
