"""Which formatters and linters get lines from us, and in which files."""

from collections.abc import Iterator
from functools import partial

from agentgen.findings import Finding
from agentgen.hosts import HOSTS
from agentgen.runtime.names import SUPPORT
from agentgen.tooling import biome, eslint, ignore_files, norecursedirs
from agentgen.tooling.ignore_files import NESTED_MARKDOWNLINT, NESTED_PRETTIER, Nested
from agentgen.tooling.site import Edits, Site


def plan(edits: Edits, places: list[Site], definitions: str, paths: list[str]) -> list[str]:
    """With no paths, our lines go. Returns the paths of the settings files in our folders."""
    nested = _plan_nested_settings(edits, places, definitions, paths)
    needs_biome_config = not any(site.find(biome.CONFIGS) for site in places)
    for site in reversed(places):
        patterns = _plan_eslint(edits, site, [site.glob(path) for path in paths + nested])
        _plan_ignore_files(edits, site, patterns)
        for name in site.find(norecursedirs.CONFIGS):
            rewrite = partial(norecursedirs.with_entry, site.glob(SUPPORT), bool(paths))
            edits.rewrite(site, name, rewrite)
        configs = site.find(biome.CONFIGS)
        if needs_biome_config and site.runs("biome"):
            configs, needs_biome_config = [biome.OWN_CONFIG], False
        for name in configs:
            edits.rewrite(site, name, partial(biome.with_entry, site, name, patterns))
    return nested


def _plan_eslint(edits: Edits, site: Site, patterns: list[str]) -> list[str]:
    """Returns the patterns for the formatters, which must skip a config that we made untidy."""
    untidy = []
    for name in site.find(eslint.CONFIGS):
        text = edits.rewrite(site, name, partial(eslint.with_entry, site.glob(""), patterns))
        if patterns and eslint.is_crowded(text):
            untidy.append(name)
    return patterns + untidy


def _plan_ignore_files(edits: Edits, site: Site, patterns: list[str]) -> None:
    for name, is_used in ignore_files.lists(site).items():
        listed = patterns if is_used else []
        edits.rewrite(site, name, partial(ignore_files.with_paths, site, listed))
    if patterns and ignore_files.markdownlint_reads_only_gits_list(site):
        message = "markdownlint takes this file for its ignore list; give it a list of its own"
        edits.findings.append(Finding(site.path(".gitignore"), 1, "tool-settings", message))


def _plan_nested_settings(
    edits: Edits, places: list[Site], definitions: str, paths: list[str]
) -> list[str]:
    """Plan the settings files inside our folders, and return the paths of those that stay."""
    is_needed = {
        NESTED_MARKDOWNLINT: any(map(ignore_files.uses_markdownlint_cli2, places)),
        NESTED_PRETTIER: any(map(ignore_files.prettier_has_no_usable_list, places)),
    }
    kept = []
    for kind in is_needed:
        for folder in (SUPPORT, definitions, *_hosts_folders(kind)):
            below = [path[len(folder) + 1 :] for path in paths if path.startswith(f"{folder}/")]
            path = f"{folder}/{kind.name}"
            lines = kind.lines(below) if is_needed[kind] else []
            rewrite = partial(ignore_files.nested_text, places[0], path, kind, lines)
            edits.rewrite(places[0], path, rewrite)
            if lines and folder != SUPPORT:
                kept.append(path)
    return kept


def _hosts_folders(kind: Nested) -> Iterator[str]:
    """Prettier's settings switch it off for a whole folder, so a shared one gets them lower."""
    for host in HOSTS.values():
        if host.SHARES_FOLDER and kind is NESTED_PRETTIER:
            for name in (*host.AGENT_FOLDERS, *host.OTHER_FOLDERS):
                yield f"{host.FOLDER}/{name}"
        else:
            yield host.FOLDER
