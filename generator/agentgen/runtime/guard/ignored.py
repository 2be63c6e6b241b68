"""Asks git which paths it tracks and which it ignores."""

from __future__ import annotations

import os

from . import repository, system


class _Git:
    """A running git command, with pipes to its input and from its output."""

    def __init__(self, tree: str, *arguments: str, **variables: str) -> None:
        stdin, self.input = os.pipe()
        self.output, stdout = os.pipe()
        streams = [
            (os.POSIX_SPAWN_DUP2, stdin, 0),
            (os.POSIX_SPAWN_DUP2, stdout, 1),
            (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
        ]
        argv = ["git", "-C", tree, *arguments]
        env = {**os.environ, "GIT_FLUSH": "1", **variables}
        try:
            self.pid = os.posix_spawnp("git", argv, env, file_actions=streams)
        except OSError:
            self.pid = 0  # Without git, the output is simply empty.
        os.close(stdin)
        os.close(stdout)

    def close(self) -> None:
        os.close(self.input)
        os.close(self.output)
        if self.pid:
            system.wait(self.pid)

    def paths(self) -> list[str]:
        """Wait for what it prints. If git fails, there are no paths."""
        with open(self.output, "rb", closefd=False) as output:
            paths = os.fsdecode(output.read()).split("\0")[:-1]
        self.close()
        return paths


def run_git(tree: str, *arguments: str, **variables: str) -> list[str]:
    """Return the NUL-terminated fields that git prints. `variables` extend its environment."""
    return _Git(tree, *arguments, **variables).paths()


class Listing(_Git):
    """A `git ls-files`, which runs while the caller does something else."""

    def __init__(self, tree: str, *options: str) -> None:
        super().__init__(tree, "ls-files", "-z", *options)


class Ignored:
    """Keeps a `git check-ignore` running for the work tree, and for each submodule asked about."""

    def __init__(self, tree: str) -> None:
        self._tree = tree
        self._tops: dict[str, str] = {}
        self._running: dict[str, _Git] = {}

    def __enter__(self) -> Ignored:
        return self

    def __exit__(self, *_: object) -> None:
        for git in self._running.values():
            git.close()

    def pattern(self, path: str, is_folder: bool) -> bytes:
        """The .gitignore pattern that matches a path of the work tree, given from its top.

        Tracked files and their folders never match. If git fails, nothing does.
        """
        path = os.path.join(self._tree, path)
        top = self._top(os.path.dirname(path))
        if top not in self._running:
            self._running[top] = _Git(top, "check-ignore", "--stdin", "-z", "-v", "--non-matching")
        question = "." + path.removeprefix(top) + ("/" if is_folder else "")
        try:
            pattern = _ask(self._running[top], question)
        except OSError:
            self._running.pop(top).close()  # git exits at a path that lies behind a symlink.
            return b""
        return b"" if pattern.startswith(b"!") else pattern

    def _top(self, folder: str) -> str:
        if folder not in self._tops:
            is_top = folder == self._tree or repository.is_top(folder)
            self._tops[folder] = folder if is_top else self._top(os.path.dirname(folder))
        return self._tops[folder]


def _ask(git: _Git, path: str) -> bytes:
    """The answer has four fields: the file with the pattern, its line, the pattern and the path."""
    os.write(git.input, os.fsencode(path) + b"\0")
    answer = b""
    while answer.count(b"\0") < 4:
        more = os.read(git.output, 65536)
        if not more:
            raise BrokenPipeError
        answer += more
    return answer.split(b"\0")[2]
