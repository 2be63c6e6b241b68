"""`install` and `uninstall`, and the installation step of `init` and `generate`."""

from collections.abc import Sequence

from agentgen import __version__
from agentgen import install as installer
from agentgen.cli.report import say
from agentgen.config import Config
from agentgen.hosts import HOSTS
from agentgen.model.output import Target
from agentgen.plan import Change
from agentgen.runtime.errors import UserError


def install(force: bool) -> int:
    written, version = installer.install(HOSTS, has_pool=True, force=force)
    for directory in written:
        say(f"wrote {directory}/")
    if version != __version__:
        say(f"agentgen {version} stays installed, since it is later than this one, {__version__}.")
    elif written:
        say(f"Installed agentgen {version} for this user. Restart any host that is open.")
    else:
        say(f"agentgen {version} is already installed.")
    return 0


def uninstall() -> int:
    removed, kept = installer.uninstall()
    for directory in removed:
        say(f"removed agentgen's files from {directory}/")
    for path in kept:
        say(f"kept {path}, since it was edited or agentgen did not write it")
    if removed:
        say("Until you run `agentgen install`, calls that need the guard are denied.")
        say("Restart any host that is open, or its hooks block every tool call.")
    elif not kept:
        say("agentgen is not installed for this user.")
    return 1 if kept else 0


def install_for_project(
    config: Config, targets: Sequence[Target], changes: Sequence[Change]
) -> None:
    """Install what the project needs. A failure is a warning, unless `changes` delete a runtime."""
    host_names = [target.host for target in targets if target.host in config.hosts]
    try:
        written, _ = installer.install(host_names, config.has_pool)
    except (OSError, UserError) as error:
        vendored = tuple(f"{target.support}/runtime/" for target in targets)
        if any(change.path.startswith(vendored) for change in changes):
            message = "nothing was converted, since agentgen's runtime could not be installed"
            raise UserError(f"{message}: {error}") from None
        say(f"warning: agentgen's runtime could not be installed: {error}")
        say("Until `agentgen install` succeeds, calls that need the guard may be denied.")
        return
    if written:
        say("Installed for this user, outside the project (`agentgen uninstall` removes it):")
        say("\n".join(f"  {directory}/" for directory in written))
