"""The file that says which agentgen wrote the output, so that an older one leaves it alone."""

import os
import re
from collections.abc import Sequence

from agentgen import __version__, files
from agentgen.findings import Finding, Rejected
from agentgen.hosts.common import how_to_install
from agentgen.markers import marker
from agentgen.model.output import Output, Target

NAME = "version"


def output(target: Target) -> Output:
    return Output(f"{target.support}/{NAME}", f"# {marker()}\n{__version__}\n")


def refuse_newer(root: str, targets: Sequence[Target]) -> None:
    """Raises Rejected if a later version wrote the output of any of these targets."""
    for path in dict.fromkeys(f"{target.support}/{NAME}" for target in targets):
        if not os.path.isfile(os.path.join(root, path)):
            continue
        # There are two versions while a merge conflict is open, and either may be the later one.
        for version in re.findall(r"^\d\S*", files.read_text(root, path), re.MULTILINE):
            if is_later(version):
                message = (
                    f"agentgen {version} wrote the generated files, and yours is {__version__}, "
                    f"so it leaves them alone; upgrade to {version} or later.\n{how_to_install()}"
                )
                raise Rejected(Finding(path, 1, "newer-output", message))


def is_later(version: str) -> bool:
    if version == __version__:
        return False
    from packaging.version import InvalidVersion, Version  # Most runs can do without it.

    try:
        return Version(version) > Version(__version__)
    except InvalidVersion:
        return False  # The file was edited, which its marker shows.
