"""Wildcard patterns over plain text, where `*` is any run of characters."""

from __future__ import annotations


def matches(pattern: str, text: str) -> bool:
    first, *rest = pattern.split("*")
    if not rest:
        return text == pattern
    *middle, last = rest
    at, end = len(first), len(text) - len(last)
    if at > end or not (text.startswith(first) and text.endswith(last)):
        return False
    for piece in middle:
        at = text.find(piece, at, end)
        if at < 0:
            return False
        at += len(piece)
    return True


def could_match(pattern: str, text: str, gap: str) -> bool:
    """Whether some filling of each `gap` in `text` matches the pattern."""
    if gap not in text:
        return matches(pattern, text)
    if "*" not in pattern:
        return matches(text.replace(gap, "*"), pattern)
    # With a wildcard on each side, the middles can always be made to fit; the ends must agree.
    ours, theirs = pattern.split("*"), text.split(gap)
    heads = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
    return heads and (ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1]))


def spellings(pattern: str) -> list[str]:
    """`git diff *` also stands for `git diff`."""
    return [pattern, pattern[:-2]] if pattern.endswith(" *") else [pattern]


def matches_command(pattern: str, text: str) -> bool:
    return any(matches(form, text) for form in spellings(pattern))


def intersection(one: str, other: str) -> list[str]:
    """Patterns that together match just the texts that both match. `?` is any one character."""
    # The answer for each pair of endings is built from the answers for shorter endings.
    answers: dict[tuple[str, str], set[str]] = {}
    for i in range(len(one), -1, -1):
        for j in range(len(other), -1, -1):
            answers[one[i:], other[j:]] = _intersect(one[i:], other[j:], answers)
    return sorted(answers[one, other])


def _intersect(one: str, other: str, shorter: dict[tuple[str, str], set[str]]) -> set[str]:
    if one == "*" or one == other == "":
        return {other}
    if other == "*":
        return {one}
    first, second = one[:1], other[:1]
    if "*" in (first, second):
        # A star either ends here, or takes the other pattern's first character.
        without_first = shorter[one[1:], other] if first else set()
        without_second = shorter[one, other[1:]] if second else set()
        return _after_star(first, second, without_first, without_second)
    char = _common_character(first, second)
    return {char + rest for rest in shorter[one[1:], other[1:]]} if char else set()


def _after_star(
    first: str, second: str, without_first: set[str], without_second: set[str]
) -> set[str]:
    if first == second:
        return {"*" + rest.lstrip("*") for rest in without_first | without_second}
    if first == "*":
        return without_first | {second + rest for rest in without_second}
    return without_second | {first + rest for rest in without_first}


def _common_character(first: str, second: str) -> str:
    """The character or `?` that matches what both do; empty if nothing does."""
    if first == "?":
        return second
    return first if second in (first, "?") else ""
