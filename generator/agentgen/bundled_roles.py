"""Renders the bundled roles for the pool's workers, outside the project's work tree."""

import contextlib
import hashlib
import os
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from agentgen import __version__, config, definitions, files, hosts, render
from agentgen.definitions import sources
from agentgen.model.agent import Agent
from agentgen.model.output import Target
from agentgen.runtime.agents import IN_PLUGIN
from agentgen.runtime.errors import UserError
from agentgen.runtime.names import CONFIG, PLUGIN, ROLES
from agentgen.runtime.pool import store
from agentgen.runtime.pool.bundled_roles import NONE, BundledRoles


def render_roles(host: str, project: str, roles: Collection[str]) -> BundledRoles:
    """Write the files that give `host` those of `roles` that `project` has no definition of.

    A definition may grant less than the bundled role, so the role must not replace it on a host
    that it was not generated for.
    """
    models: Mapping[str, Mapping[str, str]] = {}
    if os.path.lexists(os.path.join(project, CONFIG)):
        project_config = config.load(project)
        models = project_config.models
        roles = set(roles) - _list_defined_names(project, project_config.definitions)
    if not roles:
        return NONE
    settings = config.from_table({"hosts": [host], "models": models, "pool": {"enabled": False}})
    documents = {sources.role(role).path: sources.role(role) for role in ROLES}
    loaded = definitions.resolve(project, settings._replace(definitions="<bundled>"), documents, [])

    bundler = hosts.load_bundler(host)
    runtime = os.path.realpath(files.bundled("runtime"))
    # Another installation of agentgen must not change the files of a live run.
    key = hashlib.sha256(os.fsencode(f"{__version__} {runtime}")).hexdigest()[:12]
    try:
        directory = store.create_state_directory(project, "roles", f"{host}-{key}")
        render_files = partial(_render_global_files, directory, settings)
        _write_files(directory, bundler.build_files(directory, loaded.agents, render_files))
        link = os.path.join(directory, bundler.RUNTIME_LINK)
        os.makedirs(os.path.dirname(link), exist_ok=True)
        with contextlib.suppress(FileExistsError):
            os.symlink(runtime, link)
    except OSError as error:
        raise UserError(f"cannot write the bundled roles: {error}") from None
    return BundledRoles(directory, tuple(IN_PLUGIN + role for role in sorted(roles)))


def _render_global_files(
    directory: str, settings: config.Config, agents: Sequence[Agent]
) -> dict[str, str]:
    """Render as if `directory` were the host's user directory."""
    support = f"{directory}/{PLUGIN}"
    target = Target(settings.hosts[0], "global", directory, support, runtime=f"{support}/runtime")
    outputs = render.render([target], agents, settings).files.values()
    return {one.path: one.text for one in outputs}


def _list_defined_names(project: str, definitions_directory: str) -> set[str]:
    """Return the agents that `project` defines. An unreadable definition counts by its path."""
    documents, _ = sources.read_all(project, definitions_directory)
    return {
        sources.name_of(document) if document else path.rpartition("/base-")[2].removesuffix(".md")
        for path, document in documents.items()
    }


def _write_files(directory: str, texts: Mapping[str, str]) -> None:
    """Skip unchanged files, since the host of a live run may reload a rewritten plugin."""
    for name, text in texts.items():
        path = os.path.join(directory, name)
        if not os.path.isfile(path) or store.read_text(path) != text:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            store.replace_text(path, text)
