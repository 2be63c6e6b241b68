"""Rewrites the plugin and the docs' reference tables. With --check, fails if any is stale."""

import sys
from pathlib import Path

import reference
from agentgen import config, definitions
from agentgen.hosts.claude.plugin import plugin_files

ROOT = Path(__file__).resolve().parents[1]


def wanted():
    """The text of each file; None for one that should go."""
    loaded = definitions.load(str(ROOT), config.from_table({}))
    assert not loaded.findings, loaded.findings
    files = dict.fromkeys(path for path in (ROOT / "plugin").rglob("*") if path.is_file())
    files |= {ROOT / output.path: output.text for output in plugin_files(loaded.agents)}
    return files | {page: reference.refresh(page.read_text()) for page in ROOT.glob("docs/*.md")}


def main():
    files = wanted()
    stale = [p for p, text in files.items() if text != (p.read_text() if p.exists() else None)]
    if "--check" in sys.argv:
        return "\n".join(f"{p.relative_to(ROOT)} is stale; run scripts/render" for p in stale) or 0
    for path in stale:
        if files[path] is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(files[path])
    return 0


sys.exit(main())
