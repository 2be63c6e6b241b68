"""Users' text in messages."""

from __future__ import annotations

from collections.abc import Iterable


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive a terminal. Newlines stay."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def nearest(name: str, known: Iterable[str]) -> str | None:
    import difflib  # Only errors need it, and the runtime has to start fast.

    by_lower = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A clause to end a message with, or nothing when no name is close."""
    close = nearest(name, known)
    return f'; did you mean "{close}"?' if close else ""
