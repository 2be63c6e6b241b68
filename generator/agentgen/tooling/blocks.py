"""Our block of lines at the end of an ignore file, or of any file whose comments start with #."""

import re
from collections.abc import Sequence

_END = "# End of agentgen's lines."


def _start(owner: str) -> str:
    """`owner` tells apart the projects of one repository."""
    return f"# agentgen keeps these lines for {owner or 'its files'}."


def _find(text: str, owner: str) -> re.Match[str] | None:
    body = r"(?:(?!# agentgen keeps)[^\n]*\n)*?"
    pattern = rf"^{re.escape(_start(owner))}\r?\n{body}{re.escape(_END)}"
    return re.search(pattern, text, re.MULTILINE)


def lines_of(text: str | None, owner: str) -> list[str]:
    found = _find(text or "", owner)
    return list(filter(None, found[0].splitlines()[1:-1])) if found else []


def has_own_lines(text: str) -> bool:
    """Whether the file holds anything but our blocks, or was there before them."""
    rest = re.sub(rf"(?s)# agentgen keeps these lines.*?{re.escape(_END)}\n*", "", text)
    return bool(rest) or not text


def with_block(text: str | None, owner: str, lines: Sequence[str]) -> str | None:
    """With no lines, the block goes, and the file is as it was before, or gone if we made it."""
    block = "\n".join([_start(owner), *lines, _END])
    found = _find(text or "", owner)
    if text is not None and found:
        before, after = text[: found.start()], text[found.end() :]
        return before + block + after if lines else _joined(before, after)
    if not lines:
        return text
    if text is None:
        return f"{block}\n"
    if text and not text.endswith("\n"):
        return f"{text}\n\n{block}"
    return f"{text}\n{block}\n"


def _joined(before: str, after: str) -> str | None:
    if not before:
        return after.lstrip("\n") or None
    if not after:
        return before.removesuffix("\n").removesuffix("\n")
    if before == "\n" or before.endswith("\n\n"):
        before = before[:-1]
    return before + after.removeprefix("\n")
