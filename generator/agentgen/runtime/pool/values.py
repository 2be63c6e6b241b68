"""Numbers as people write them. Task files, options and project defaults share these rules."""

from __future__ import annotations

import re

from .. import hosts

_NUMBER = r"(\d{1,9}(?:\.\d*)?|\.\d+)"
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


def count(value: object) -> int:
    match = re.fullmatch(r"(\d{1,9})(\.0)?", str(value).strip())
    if not match:
        raise ValueError("must be a whole number, 0 or more")
    return int(match[1])


def slots(value: object) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,3}", str(value).strip()):
        raise ValueError("must be a whole number from 1 to 9999")
    return count(value)


def seconds(value: object) -> float:
    units = r"(s|secs?|seconds?|m|mins?|minutes?|h|hours?|)"
    match = re.fullmatch(rf"{_NUMBER} ?{units}", str(value).strip().lower())
    if not match:
        raise ValueError("must be a number of seconds, or a time such as 10m or 2h")
    return float(match[1]) * _UNITS[match[2][:1]]


def dollars(value: object) -> float:
    match = re.fullmatch(rf"\$?{_NUMBER}", str(value).strip())
    if not match or not float(match[1]):
        raise ValueError("must be an amount in US dollars above 0, such as 5 or 0.50")
    return float(match[1])


def parse_boolean(value: object) -> bool:
    return _one_of(value, "true", "false") == "true"


def isolation(value: object) -> str:
    return _one_of(value, "worktree", "none")


def host(value: object) -> str:
    return _one_of(value, *hosts.carried())


def _one_of(value: object, *choices: str) -> str:
    word = str(value).strip().lower()
    if word not in choices:
        raise ValueError("must be " + " or ".join(choices))
    return word
