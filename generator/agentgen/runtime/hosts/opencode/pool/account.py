"""Which providers OpenCode bills for a run's tasks."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ....pool.task import Task
from ..agents import GENERAL

# Calls a method of the host and returns its data, or {} on an error.
Query = Callable[[str], Any]


class Providers(NamedTuple):
    key_variables: dict[str, str]  # By provider ID: the variable with its API key, or "".
    by_agent: dict[str, str]  # The provider ID of each agent that sets a model.
    default: str  # "" if the host chooses the default model when a session starts.


def query_v1_providers(query: Query) -> Providers:
    key_variables = {}
    for provider in query("GET /config/providers").get("providers", ()):
        key = provider["options"].get("apiKey") or provider.get("key")
        names = (name for name in provider["env"] if key and os.environ.get(name) == key)
        key_variables[provider["id"]] = next(names, "")
    default = query("GET /config").get("model", "").partition("/")[0]
    return Providers(key_variables, _map_agents(query("GET /agent"), "name"), default)


def query_v2_providers(query: Query) -> Providers:
    integrations = query("integration.list").get("data", ())
    connections = {integration["id"]: integration["connections"] for integration in integrations}
    key_variables = {}
    for provider in query("provider.list").get("data", ()):
        candidates = connections.get(provider.get("integrationID", provider["id"]), ())
        has_configured_key = provider.get("settings", {}).get("apiKey")
        uses_variable = len(candidates) == 1 and candidates[0]["type"] == "env"
        name = candidates[0]["name"] if uses_variable and not has_configured_key else ""
        key_variables[provider["id"]] = name
    default = (query("model.default").get("data") or {}).get("providerID", "")
    return Providers(key_variables, _map_agents(query("agent.list").get("data", ()), "id"), default)


def _map_agents(agents: Sequence[Any], name_key: str) -> dict[str, str]:
    return {agent[name_key]: agent["model"]["providerID"] for agent in agents if agent.get("model")}


def describe_account(tasks: Sequence[Task], providers: Providers) -> str:
    """Name the provider of each task's model, or every connected one if a model is not known."""
    provider_ids = set()
    for task in tasks:
        agent_provider = providers.by_agent.get(task.agent or GENERAL, providers.default)
        provider_ids.add(task.model.partition("/")[0] if task.model else agent_provider)
    conjunction = " and "
    if "" in provider_ids or not provider_ids:
        provider_ids = {*provider_ids, *providers.key_variables} - {""}
        conjunction = " or "
    descriptions = []
    for provider_id in sorted(provider_ids):
        variable = providers.key_variables.get(provider_id)
        descriptions.append(f"{provider_id} (API key from {variable})" if variable else provider_id)
    return f"Account: your OpenCode provider {conjunction.join(descriptions) or '(unknown)'}."
