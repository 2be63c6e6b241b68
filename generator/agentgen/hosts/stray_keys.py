"""Keys that a host does not know, and passes over without a word."""

import re
from collections.abc import Collection, Iterable, Iterator

from agentgen.findings import Finding
from agentgen.model.document import Document
from agentgen.runtime.text import nearest

_LIMIT = re.compile(
    r"((dis)?allow(ed)?|den(y|ied)|blocked|forbidden|excluded?|restricted)?tools?"
    r"|tools?(allow|deny)(list)?|permissions?|deny|ask|sandbox|readonly"
)


def is_limit(key: str) -> bool:
    """Whether whoever wrote the key meant to restrict the agent."""
    return _LIMIT.fullmatch(re.sub(r"[-_ ]", "", key.lower())) is not None


def misspelling(key: str, known: Collection[str]) -> str | None:
    close = nearest(key, known)
    if close is None or abs(len(close) - len(key)) > 1:
        return None
    return close if len(set(close.lower()) ^ set(key.lower())) <= 2 else None


def stray_keys(
    document: Document,
    fields: Iterable[str],
    *at: str,
    known: Collection[str],
    host: str,
    limits: str,
) -> Iterator[Finding]:
    """`limits` is the key that this host reads restrictions from."""
    for key in fields:
        if key not in known:
            yield _judge(document, (*at, key), known, host, limits)


def _judge(
    document: Document, keys: tuple[str, ...], known: Collection[str], host: str, limits: str
) -> Finding:
    key = keys[-1]
    close = misspelling(key, known)
    if is_limit(key) or is_limit(close or ""):
        fix = f"write it under `{close or limits}`" if len(keys) == 1 else "use `tools` and `deny`"
        message = f"{host} ignores `{key}`, so this limit does not hold; {fix}"
        return document.finding("ignored-restriction", message, *keys)
    if close:
        message = f"{host} ignores `{key}`; did you mean `{close}`?"
        return document.finding("ignored-value", message, *keys)
    message = f"`{key}` is not one of {host}'s fields; remove it unless something else reads it"
    return document.finding("extra-key", message, *keys)
