"""Finds the secrets in the files that .worktreeinclude copies, to keep them out of commits."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..errors import UserError
from . import store
from .git import succeeds
from .wording import some

MAX_PARSED_BYTES = 1_000_000
MIN_SECRET_LENGTH = 6

# A name and its value, as in dotenv, YAML, TOML, JSON, XML and connection strings. The value is
# in a lookahead, since it can hold further names.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)["']?[ \t]*[:=>][ \t]*"""
    r"""(?=(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s{\[]\S{0,999})))"""
)
_DOTENV = re.compile(r"([ \t]*(#.*|(export )?\w+[ \t]*=.*)?\n)*")
_KEYWORDS = r"secret|pass(word|wd|phrase)?|pwd|token|credentials?|salt"
# Any value of such a name is a secret.
_CERTAIN_NAME = re.compile(rf"({_KEYWORDS}|(api|access|private|secret).?key)[\d_]*$", re.IGNORECASE)
# A value of such a name, like SORT_KEY or TOKEN_TTL, is one unless it is plain.
_POSSIBLE_NAME = re.compile(rf"{_KEYWORDS}|key|auth", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"[A-Za-z_.:/@-]+|\d+[a-z]{0,2}|(\w+://|[.~]?/).*")
_PLACEHOLDER = re.compile(
    r"password|secret|postgres|changeme|example|default|development|required|disabled|enabled"
    r"|\$\{?\w+\}?|<.*",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_TOKEN = re.compile(r"[\w+-]{16,}", re.ASCII)
_RANDOM_PART = re.compile(r"[A-Za-z0-9]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}")


class SecretError(UserError):
    """The work cannot be committed. The message tells its author why, and quotes no secret."""


class Secrets(NamedTuple):
    values: dict[str, str] = {}  # Each secret value, and where it is from.
    # The copied files by digest. Only a dotenv file is understood well enough to be left out.
    files: dict[str, str] = {}

    def redact(self, text: str) -> str:
        for value in sorted(self.values, key=len, reverse=True):
            text = text.replace(value, "[redacted]")
        return text

    def require_absent(self, top: str, base: str, paths: Sequence[str]) -> None:
        """Raise SecretError if one of `paths` in `top` has a secret that commit `base` lacks."""
        leaks = []
        for path in paths if self.values or self.files else ():
            source = next(self._find_sources(top, base, os.path.join(top, path)), None)
            if source:
                leaks.append(f"{path} has a secret from {source}")
        if leaks:
            raise SecretError(
                f"nothing was committed: {some(leaks)}. Secrets must stay out of git: replace "
                "each with a placeholder, read it from the environment, or delete the copy"
            )

    def _find_sources(self, top: str, base: str, path: str) -> Iterator[str]:
        if not os.path.isfile(path) or os.path.islink(path):
            return
        text = store.read_text(path)
        for value in self.values:
            if value in text and not succeeds(top, "grep", "-qaF", "-f-", base, stdin=value):
                yield self.values[value]
        digest = store.digest(path)
        if digest in self.files:
            yield self.files[digest]


def find_secrets(top: str, paths: Iterable[str]) -> Secrets:
    """Return the secrets in `paths` of the checkout `top`."""
    secrets = Secrets({}, {})
    for path in paths:
        full_path = os.path.realpath(os.path.join(top, path))
        size = os.path.getsize(full_path)
        text = store.read_text(full_path) if size <= MAX_PARSED_BYTES else "\0"
        for name, value in _extract_values(text) if "\0" not in text else ():
            if len(value) >= MIN_SECRET_LENGTH and not _PLACEHOLDER.fullmatch(value):
                secrets.values.setdefault(value, f"{path} ({name})" if name else path)
        if size >= MIN_SECRET_LENGTH and not _DOTENV.fullmatch(f"{text}\n"):
            secrets.files[store.digest(full_path)] = path
    return secrets


def _extract_values(text: str) -> Iterator[tuple[str, str]]:
    """Yield values with a secret's name, URLs' passwords and random tokens, each after its name."""
    for match in _ASSIGNMENT.finditer(text):
        name, bare = match["name"], match["bare"] or ""
        # A bare value ends at a separator only if it is part of a longer one.
        is_nested = text[match.start() - 1 : match.start()] in (";", "&", "?", "<")
        value = (
            match["double"]
            or match["single"]
            or (re.split("[;&<\"']", bare)[0] if is_nested else bare)
        )
        if _CERTAIN_NAME.search(name) or (
            _POSSIBLE_NAME.search(name) and not _PLAIN_VALUE.fullmatch(value)
        ):
            yield name, value
    for value in (*_URL_PASSWORD.findall(text), *filter(_is_random, _TOKEN.findall(text))):
        yield "", value


def _is_random(token: str) -> bool:
    parts = _RANDOM_PART.findall(token)
    return any(re.search(r"\d", part) and re.search("[A-Za-z]", part) for part in parts)
