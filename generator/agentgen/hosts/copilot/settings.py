"""Our two entries in a project's Copilot settings, which switch on the guarded agents' plugin."""

import json
import re
from codecs import BOM_UTF8
from functools import partial
from pathlib import Path

from agentgen.findings import Finding, Rejected
from agentgen.model.output import Edit
from agentgen.runtime.agents import text_of
from agentgen.runtime.guard.guest.calls import GUARDED
from agentgen.runtime.hosts.copilot import FOLDER, GUARDED_FOLDER, TITLE
from agentgen.runtime.json_edit import with_member

PATH = f"{FOLDER}/copilot/settings.json"
PLUGIN = GUARDED.removesuffix(":")
MARKET = "agentgen-project"
SWITCH = f"{PLUGIN}@{MARKET}"

# It may stand beside comments, so it is searched for. In the user's settings it spares our hooks.
_HOOKS_OFF = re.compile(r'(?m)^(?:(?!//).|(?<=:)//)*"disableAllHooks"\s*:\s*true')

_ENTRIES = {
    "extraKnownMarketplaces": (
        MARKET,
        {"source": {"source": "directory", "path": f"./{GUARDED_FOLDER}"}},
    ),
    "enabledPlugins": (SWITCH, True),
}


def edit(root: str, has_twins: bool) -> Edit:
    """The host would load a twin without its hooks, so the plugin is off where the team's are."""
    return Edit(PATH, partial(_merge, root, has_twins and not hooks_off_in(root, "settings.json")))


def hooks_off_in(root: str, *names: str) -> str | None:
    """The project's file, with one of these names, that switches hooks off."""
    paths = [f"{folder}/{name}" for folder in (f"{FOLDER}/copilot", ".claude") for name in names]
    return next((path for path in paths if _HOOKS_OFF.search(text_of(f"{root}/{path}"))), None)


def _merge(root: str, is_wanted: bool, text: str | None, force: bool) -> str | None:
    if not is_wanted and MARKET not in (text or ""):
        return text
    if is_wanted and text is not None:
        _refuse_byte_order_mark(root)
    merged = _with_entries(text if text and text.strip() else "{}\n", is_wanted)
    return merged if json.loads(merged) else None


def _refuse_byte_order_mark(root: str) -> None:
    """Taking it out ourselves would bring the file's other settings to life unasked."""
    if Path(root, PATH).read_bytes().startswith(BOM_UTF8):
        message = f"{TITLE} ignores this file for its byte order mark; save it as UTF-8 without one"
        raise Rejected(Finding(PATH, 1, "bad-syntax", message))


def _with_entries(text: str, is_wanted: bool) -> str:
    old = _tables(text)
    for key, (name, value) in _ENTRIES.items():
        new = {other: kept for other, kept in old[key].items() if other != name}
        if is_wanted:
            new[name] = value
        if new != old[key]:
            text = with_member(text, key, new or None)
    return text


def _tables(text: str) -> dict[str, dict[str, object]]:
    try:
        settings = json.loads(text)
        return {key: {**settings.get(key, {})} for key in _ENTRIES}
    except json.JSONDecodeError as error:
        message = f"this is not plain JSON ({error.msg}); mend it, and take out any comments"
        raise Rejected(Finding(PATH, error.lineno, "bad-syntax", message)) from None
    except (AttributeError, TypeError):
        message = f"this must be an object, and so must {' and '.join(_ENTRIES)} in it; mend it"
        raise Rejected(Finding(PATH, 1, "bad-value", message)) from None
