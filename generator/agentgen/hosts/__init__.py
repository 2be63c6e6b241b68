"""The table of hosts. No other shared code names one."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

from agentgen.hosts import claude, copilot, opencode
from agentgen.hosts.base import Adopter, Bundler, Examiner, Reader, Writer
from agentgen.hosts.base import Host as Host

HOSTS: dict[str, Host] = {"claude": claude, "opencode": opencode, "copilot": copilot}

# The hosts of a project whose agentgen.toml names none. A new host is never added here, since
# that would give every such project new files. The first reads a file that no host recognizes.
DEFAULT_HOSTS = ("claude", "opencode")

PRODUCTS = opencode.PRODUCTS


def watched(chosen: Collection[str]) -> list[Host]:
    """The hosts whose files a project looks after. Another's folder belongs to other tools."""
    return [host for name, host in HOSTS.items() if name in chosen or name in DEFAULT_HOSTS]


def place_in(host: Host, below: str) -> str | None:
    """The name that a path below an agents' folder suggests, if the host loads such a file.

    A host whose files end in .agent.md also loads a plain .md.
    """
    extension = "." + host.AGENT_SUFFIX.rpartition(".")[2]
    for ending in (host.AGENT_SUFFIX, extension):
        if below.endswith(ending):
            return below.removesuffix(ending)
    return None


def writer(host: str) -> Writer:
    part: Writer = _part(host, "write")
    return part


def reader(host: str) -> Reader:
    part: Reader = _part(host, "read")
    return part


def adopter(host: str) -> Adopter:
    part: Adopter = _part(host, "adopt")
    return part


def examiner(host: str) -> Examiner:
    part: Examiner = _part(host, "doctor")
    return part


def load_bundler(host: str) -> Bundler:
    part: Bundler = _part(host, "bundled")
    return part


def _part(host: str, name: str) -> Any:
    return import_module(f"{__name__}.{host}.{name}")
