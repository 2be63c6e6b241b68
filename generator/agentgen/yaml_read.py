"""YAML as the hosts read it (1.2, so `no` is text), with a line for each key and bounded work."""

import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml._yaml import CParser

from agentgen.files import KeyPath

MAX_DEPTH = 40
MAX_VALUES = 20_000

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"[-+]?(?:(\d{1,30})|(?:\d{1,30}\.\d*|\.?\d{1,30})(?:[eE][-+]?\d\d?)?)", re.A)


class YamlError(Exception):
    def __init__(self, line: int, problem: str, code: str = "bad-syntax") -> None:
        self.line, self.problem, self.code = line, problem, code


class Fields(dict[str, Any]):
    """A YAML mapping, with the line of each key at any depth and each key that came twice."""

    lines: dict[KeyPath, int]
    duplicates: tuple[tuple[str, int], ...]


def read_fields(text: str, first_line: int) -> Fields:
    """Raises YamlError."""
    try:
        reader = _Reader(text, first_line)
        value = reader.document()
    except yaml.MarkedYAMLError as error:
        raise YamlError(first_line + _line_of_error(error), str(error.problem)) from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise YamlError(line, "a control character is not allowed") from None
    if value is not None and not isinstance(value, dict):
        raise YamlError(first_line, "expected lines of the form `key: value`")
    fields = Fields(value or {})
    fields.lines, fields.duplicates = reader.lines, tuple(reader.duplicates)
    return fields


def _line_of_error(error: yaml.MarkedYAMLError) -> int:
    """An open quote or bracket is best shown where it opens, and anything else where it fails."""
    if error.context_mark and "block" not in str(error.context):
        return error.context_mark.line
    return error.problem_mark.line if error.problem_mark else 0


class _Reader:
    """Builds values from the parser's events, so a bomb is refused before it is expanded."""

    def __init__(self, text: str, first_line: int) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.duplicates: list[tuple[str, int]] = []
        self._next: Callable[[], Any] = CParser(text).get_event
        self._first_line = first_line
        self._anchors: dict[str, tuple[Any, int]] = {}  # Each value, and its size.
        self._size = 0

    def document(self) -> Any:
        self._next()  # The stream starts.
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        value = self._value(self._next(), ())
        self._next()  # The document ends.
        last = self._next()
        if not isinstance(last, yaml.StreamEndEvent):
            raise YamlError(self._line(last), "a second document starts here")
        return value

    def _line(self, event: Any) -> int:
        line: int = event.start_mark.line
        return line + self._first_line

    def _value(self, event: Any, path: KeyPath) -> Any:
        size_before = self._size
        self._size += 1
        kind = type(event)
        if self._size > MAX_VALUES or len(path) > MAX_DEPTH:
            raise self._too_large(event)
        if kind is yaml.AliasEvent:
            return self._alias(event)
        if kind is yaml.ScalarEvent:
            is_unquoted = event.implicit[0]
            value = _scalar(event.value) if is_unquoted else event.value
            self._size += len(event.value) // 100  # A long text must not be multiplied either.
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(path)
        else:
            value = self._sequence(path)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _too_large(self, event: Any) -> YamlError:
        problem = f"the YAML goes past {MAX_VALUES:,} values or {MAX_DEPTH} levels"
        return YamlError(self._line(event), problem, "too-large")

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise YamlError(self._line(event), f"*{event.anchor} reads as an alias; quote it")
        value, size = self._anchors[event.anchor]
        self._size += size
        if self._size > MAX_VALUES:
            raise self._too_large(event)
        return value

    def _sequence(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        for event in iter(self._next, None):
            if type(event) is yaml.SequenceEndEvent:
                break
            item_path = (*path, len(items))
            self.lines[item_path] = self._line(event)
            items.append(self._value(event, item_path))
        return items

    def _mapping(self, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in iter(self._next, None):
            if type(event) is yaml.MappingEndEvent:
                break
            if type(event) is not yaml.ScalarEvent:
                raise YamlError(self._line(event), "a key must be plain text; quote it")
            key = event.value
            if key in mapping:
                self.duplicates.append((key, self._line(event)))
            key_path = (*path, key)
            self.lines[key_path] = self._line(event)
            mapping[key] = self._value(self._next(), key_path)
        if isinstance(mapping.get("<<"), dict):
            return {**mapping.pop("<<"), **mapping}
        return mapping


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    return int(text) if number[1] else float(text)
