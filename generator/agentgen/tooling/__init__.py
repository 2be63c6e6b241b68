"""Our lines in the settings of the project's own tools: formatters, linters and pre-commit.

They tell each tool to skip our files. A tool that the project does not use gets none.
"""

import posixpath
import re
from collections.abc import Sequence

from agentgen import hosts
from agentgen.config import Config
from agentgen.hosts import HOSTS
from agentgen.model.output import Target, Wanted
from agentgen.project import Project
from agentgen.runtime.names import SUPPORT
from agentgen.tooling import hook, linters, staged
from agentgen.tooling.site import Edits, sites


def plan(project: Project, targets: Sequence[Target], wanted: Wanted, add_hook: bool) -> Edits:
    """`add_hook` is true for `init` alone."""
    config, places = project.config, sites(project.root)
    used = [target for target in targets if target.host in config.hosts]
    generated, shared = _generated(used, wanted), _shared(project.root, used)
    skipped, personal = [], []
    if config.ignore_lines:
        skipped = [f"{SUPPORT}/", f"{config.definitions}/**/base-*.md", *sorted(generated + shared)]
        # Each user's own settings lie beside the team's, or at the repository's root.
        personal = [f"**/{posixpath.dirname(path)}/*.local.json" for path in shared]
    edits = Edits([], [], {})
    nested = linters.plan(edits, places, config.definitions, skipped + personal)
    if add_hook:
        edits.findings.extend(staged.warnings(places))
    # The project's own hooks still see the shared settings, where a user may paste a secret.
    excluded = [path for path in skipped + nested if path not in shared]
    if hook.plan(edits, places, excluded, add_hook):
        script = hook.script(project, generated, shared)
        edits.outputs[script.path] = script
    return edits


def plan_removal(root: str, config: Config) -> Edits:
    edits, places = Edits([], [], {}), sites(root)
    linters.plan(edits, places, config.definitions, [])
    hook.plan_removal(edits, places)
    return edits


def _generated(targets: Sequence[Target], wanted: Wanted) -> list[str]:
    """Patterns for the generated files in the hosts' folders. A folder's ends with a slash.

    They name no agent, so that adding one changes none of the project's files.
    """
    folders = [f"{target.folder}/{HOSTS[target.host].AGENT_FOLDERS[0]}/" for target in targets]
    patterns = set(folders)
    covered = (f"{SUPPORT}/", *folders)
    for path in wanted.files:
        if not path.startswith(covered):
            pattern = re.sub("/agentgen/.*", "/agentgen/", path)
            patterns.add(re.sub("/agentgen-[^/]*$", "/agentgen-*", pattern))
    return sorted(patterns)


def _shared(root: str, targets: Sequence[Target]) -> list[str]:
    """The committed files in which a host keeps both the user's entries and ours."""
    paths = []
    for target in targets:
        for edit in hosts.writer(target.host).edits(root, target, ()):
            if not edit.personal:
                paths.append(edit.path)
    return paths
