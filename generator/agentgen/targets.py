"""Where each host's files go: into the project, or into the host's own folder."""

import os

from agentgen.files import absolute
from agentgen.hosts import HOSTS, PRODUCTS
from agentgen.model.output import Target
from agentgen.runtime.guard.repository import work_tree
from agentgen.runtime.names import SUPPORT


def project_targets(root: str) -> list[Target]:
    """One for every host, since a host that was switched off may have files left to remove."""
    path = os.path.relpath(os.path.realpath(root), work_tree(root)).replace(os.sep, "/")
    prefix = "" if path == "." else f"{path}/"
    return [
        Target(name, "project", host.FOLDER, SUPPORT, prefix=prefix) for name, host in HOSTS.items()
    ]


def global_targets(root: str, product: str | None = None) -> list[Target]:
    """Each host's own folder, or only that of a product built on a host."""
    if product:
        folders = {PRODUCTS.host: PRODUCTS.folder(product)}
    else:
        folders = {name: host.global_folder() for name, host in HOSTS.items()}
    targets = []
    for name, folder in folders.items():
        support = f"{absolute(folder)}/agentgen"
        targets.append(Target(name, "global", absolute(folder), support, origin=root))
    return targets
