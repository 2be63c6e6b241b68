"""What a JSON Schema finds in a file, in plain words."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import fastjsonschema

from agentgen.files import KeyPath
from agentgen.runtime.text import did_you_mean

Problem = tuple[KeyPath, str]

_TYPES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "nothing",
    "number": "a number",
    "object": "a mapping",
    "string": "text",
}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to"}
_LONGEST_SHOWN = 60


class Schema:
    """The schema of a file with keys. It is loaded when it is first needed."""

    def __init__(self, load: Callable[[], dict[str, Any]]) -> None:
        self.load = load
        self._validator = cache(self._compile)

    @cached_property
    def keys(self) -> Mapping[str, Any]:
        properties: Mapping[str, Any] = self.load()["properties"]
        return properties

    def bad_values(self, fields: Mapping[str, Any]) -> Iterator[Problem]:
        """Missing and unknown top-level keys are left to the caller, who knows what they cause."""
        for key, value in fields.items():
            if key in self.keys and not self._is_valid(key, value):
                yield from _explain(self.keys[key], key, value)

    def _is_valid(self, key: str, value: Any) -> bool:
        rules = self.keys[key]
        if value == {} and rules.get("type") == "object" and "required" not in rules:
            return True  # `init` writes its tables empty, and each check takes time to compile.
        try:
            self._validator(key)(value)
        except fastjsonschema.JsonSchemaValueException:
            return False
        return True

    def _compile(self, key: str) -> Callable[[Any], object]:
        validator: Callable[[Any], object] = fastjsonschema.compile(
            self.keys[key], use_default=False
        )
        return validator


def _explain(schema: Mapping[str, Any], key: str, value: Any) -> Iterator[Problem]:
    # Only this library gives every error, but importing it takes a third of a small run.
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(schema).iter_errors(value):
        path = (key, *error.absolute_path)
        rules: Any = error.schema
        if error.validator == "additionalProperties":
            instance: Any = error.instance
            for extra in sorted(set(instance) - set(rules["properties"])):
                yield (*path, extra), unknown_key(extra, rules["properties"])
            continue
        where = ".".join(map(str, path))
        got = json.dumps(error.instance, ensure_ascii=False, default=str)
        if len(got) > _LONGEST_SHOWN:
            got = f"{got[: _LONGEST_SHOWN - 3]}..."
        yield path, f"`{where}` must be {_expected(rules)}, not {got}"


def unknown_key(key: str, known: Mapping[str, Any]) -> str:
    return f'no key "{key}"' + (did_you_mean(key, known) or f"; the keys are {', '.join(known)}")


def _expected(schema: Mapping[str, Any]) -> str:
    if "errorMessage" in schema:
        return str(schema["errorMessage"])
    if "enum" in schema:
        return "one of " + ", ".join(map(str, schema["enum"]))
    types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    limits = [f" {word} {schema[bound]}" for bound, word in _BOUNDS.items() if bound in schema]
    return " or ".join(_TYPES[kind] for kind in types) + "".join(limits)
