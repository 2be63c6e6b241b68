"""Frontmatter that every host reads back as the same values."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import yaml

# Text goes without quotes only if no YAML version, and no host's repair, reads it as anything else.
_BARE = re.compile(
    r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[A-Za-z][\w,./]*+(?:[ -]\w[\w,./]*+)*+"
)
_LIST_START, _LIST_END = yaml.SequenceStartEvent(None, None, True), yaml.SequenceEndEvent()
_MAPPING_START, _MAPPING_END = yaml.MappingStartEvent(None, None, True), yaml.MappingEndEvent()

# The text of each field, by its key and its value's repr. Most fields recur, and a value that is a
# list or a mapping could not be an argument of a cached function.
_written: dict[tuple[str, str], str] = {}


def dump(fields: Mapping[str, Any]) -> str:
    return "".join([_field(key, value) for key, value in fields.items()])


def _field(key: str, value: Any) -> str:
    if isinstance(value, str) and len(key) < 100 and _is_plain(key) and _is_plain(value):
        return f"{key}: {value}\n"  # The emitter would do just this, and take ten times as long.
    cache_key = key, repr(value)
    if cache_key not in _written:
        events = _document({key: value})
        text = yaml.emit(events, None, yaml.CSafeDumper, width=2**30, allow_unicode=True)
        # A host may end the frontmatter at "---" even inside quotes, and then grant every tool.
        _written[cache_key] = text.replace("---", r"\u002d\u002d\u002d")
    return _written[cache_key]


@cache
def _is_plain(text: str) -> bool:
    return text.isascii() and _BARE.fullmatch(text) is not None


def _document(value: Any) -> list[yaml.Event]:
    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    _add(value, events)
    return [*events, yaml.DocumentEndEvent(), yaml.StreamEndEvent()]


def _add(value: Any, events: list[yaml.Event]) -> None:
    if isinstance(value, str):
        events.append(_text(value))
    elif isinstance(value, list):
        events.append(_LIST_START)
        for item in value:
            _add(item, events)
        events.append(_LIST_END)
    elif isinstance(value, Mapping):
        events.append(_MAPPING_START)
        for key, item in value.items():
            _add(key, events)
            _add(item, events)
        events.append(_MAPPING_END)
    else:
        events.append(_other(value))


@cache
def _text(value: str) -> yaml.Event:
    style = "" if _BARE.fullmatch(value) else '"'
    return yaml.ScalarEvent(None, None, (True, True), value, style=style)


@lru_cache(None, typed=True)  # Untyped, 1 would stand for true.
def _other(value: Any) -> yaml.Event:
    text = yaml.representer.SafeRepresenter().represent_data(value).value
    return yaml.ScalarEvent(None, None, (True, False), text)
