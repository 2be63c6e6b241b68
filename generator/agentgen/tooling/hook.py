"""The pre-commit hook: which config holds it, and the script that it runs."""

import posixpath
import re
import shlex
from functools import partial

from agentgen import files, stamp
from agentgen.findings import Finding
from agentgen.hosts import watched
from agentgen.hosts.common import how_to_install
from agentgen.model.output import Output
from agentgen.project import Project
from agentgen.runtime.names import CONFIG, SUPPORT
from agentgen.texts import fill
from agentgen.tooling import precommit
from agentgen.tooling.precommit import PATH, SCRIPT
from agentgen.tooling.site import CannotEdit, Edits, Site

_INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|import|from|extends)\s+["']([^"'\n]+)["']""")


def plan(edits: Edits, places: list[Site], skipped: list[str], add_hook: bool) -> bool:
    """Returns whether a hook runs our script. Only the topmost config gets a new hook."""
    prefix = places[-1].prefix
    configured = [site for site in places if PATH in site.names]
    needs_script = False
    for site in configured:
        adds = add_hook and site is configured[-1]
        text = edits.rewrite(site, PATH, partial(_updated, edits, site, prefix, skipped, adds))
        needs_script = needs_script or precommit.runs_script(text, prefix)
    return needs_script


def plan_removal(edits: Edits, places: list[Site]) -> None:
    prefix = places[-1].prefix
    for site in places:
        if PATH in site.names:
            known = len(edits.findings)
            text = edits.rewrite(site, PATH, partial(_restored, site, prefix))
            if precommit.has_hook(text, prefix) and len(edits.findings) == known:
                message = "agentgen's hook here was written or edited by hand; take it out yourself"
                edits.findings.append(Finding(site.path(PATH), 1, "tool-settings", message))


def _updated(
    edits: Edits, site: Site, prefix: str, skipped: list[str], add_hook: bool, old: str | None
) -> str:
    text = _upgraded(site, prefix, old or "")
    has_yamllint = site.runs("yamllint") or bool(site.find(r"\.yamllint.*"))
    try:
        if add_hook and not precommit.has_hook(text, prefix):
            text = precommit.with_hook(text, prefix)
        return precommit.with_exclude(text, prefix, skipped, has_yamllint)
    except CannotEdit as error:
        edits.findings.append(Finding(site.path(PATH), 1, "tool-settings", str(error)))
        return text


def _restored(site: Site, prefix: str, old: str | None) -> str:
    text = _upgraded(site, prefix, old or "")
    text = precommit.with_exclude(text, prefix, [], has_yamllint=False)
    return precommit.without_hook(text, prefix)


def _upgraded(site: Site, prefix: str, text: str) -> str:
    """Release 0.1.0 wrote only to a config in the project's root. Any other is not ours."""
    return text if site.prefix else precommit.upgraded(text, prefix)


def script(project: Project, generated: list[str], shared: list[str]) -> Output:
    text = fill(
        "templates",
        "pre-commit.sh.jinja",
        script=SCRIPT,
        stamp=f"{SUPPORT}/{stamp.NAME}",
        ours=map(shlex.quote, sorted({*own_files(project), *generated})),
        related=map(shlex.quote, sorted({*related_files(project), *shared})),
        how_to_install=map(shlex.quote, how_to_install(project.config.source).split("\n")),
    )
    return Output(SCRIPT, text).sealed()


def own_files(project: Project) -> list[str]:
    """The sources and the agents, as git's patterns."""
    paths = [CONFIG, f"{SUPPORT}/", f"{project.config.definitions}/*base-*.md"]
    for host in watched(project.config.hosts):
        paths += [f"{host.FOLDER}/{folder}/" for folder in host.AGENT_FOLDERS]
    return paths


def related_files(project: Project) -> list[str]:
    """The other files that `validate` and `check` read: hosts' settings, and included texts."""
    paths = []
    for host in watched(project.config.hosts):
        for name in host.CONFIG_FILES:
            paths += [name, f"{host.FOLDER}/{name}"]
    site = Site(project.root, project.root, project.root)
    unread = [document.body for document in project.documents.values()]
    while unread:
        for path in map(posixpath.normpath, _INCLUDE.findall(unread.pop())):
            if path not in paths and files.is_inside(project.root, path):
                paths.append(path)
                unread.append(site.peek(path))
    return paths
