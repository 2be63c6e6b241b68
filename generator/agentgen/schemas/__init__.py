"""Every JSON Schema by name. Whatever names a host in them is filled in from the table of hosts."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentgen.files import read_bundled_json
from agentgen.hosts import DEFAULT_HOSTS, HOSTS
from agentgen.schema_check import Problem, Schema
from agentgen.schema_check import unknown_key as unknown_key


def _definition() -> dict[str, Any]:
    schema = read_bundled_json("schemas", "definition.json")
    properties = schema["properties"]
    properties["hosts"]["items"] = {"enum": list(HOSTS)}
    for host in HOSTS.values():
        about = f"Fields for {host.TITLE} alone, such as {host.EXAMPLE_FIELDS}."
        properties[host.NAME] = {"description": about, "type": "object"}
    properties["imported"] = properties.pop("imported")  # Nobody types it, so it is listed last.
    return schema


def _config() -> dict[str, Any]:
    schema = read_bundled_json("schemas", "config.json")
    properties = schema["properties"]
    properties["hosts"]["items"] = {"enum": list(HOSTS)}
    properties["hosts"]["default"] = list(DEFAULT_HOSTS)
    properties["pool"]["properties"]["host"]["enum"] = list(HOSTS)
    models = {host.NAME: dict(host.MODEL_SCHEMA) for host in HOSTS.values()}
    entry = properties["models"]["additionalProperties"]
    entry["properties"] = models
    entry["errorMessage"] = f'a table such as {{ {DEFAULT_HOSTS[-1]} = "provider/id" }}'
    return schema


def _tasks() -> dict[str, Any]:
    return read_bundled_json("schemas", "tasks.json")


_SCHEMAS = {
    "definition": Schema(_definition),
    **{host.NAME: host.SCHEMA for host in HOSTS.values()},
    "config": Schema(_config),
    "tasks": Schema(_tasks),
}
NAMES = tuple(_SCHEMAS)


def load(name: str) -> dict[str, Any]:
    return _SCHEMAS[name].load()


def keys(name: str) -> Mapping[str, Any]:
    return _SCHEMAS[name].keys


def bad_values(name: str, fields: Mapping[str, Any]) -> Iterator[Problem]:
    return _SCHEMAS[name].bad_values(fields)
