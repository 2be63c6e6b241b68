"""Our entry in pytest's list of folders to skip, so that it does not import the runtime.

The default list has every dot-folder in it, but a project's own list replaces the default.
"""

import re

CONFIGS = r"\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.cfg"

# The list is an array or a string in TOML, and bare words in the other formats.
_SETTING = re.compile(
    r"""^norecursedirs[ \t]*[=:][ \t]*(?P<opener>\[|"{3}|'{3}|["']|)(?P<gap>\r?\n[ \t]+|[ \t]*)"""
    r"(?P<rest>.*(?:\n[ \t].*)*)",
    re.MULTILINE,
)


def with_entry(folder: str, is_wanted: bool, text: str | None) -> str | None:
    found = _SETTING.search(text or "")
    if text is None or found is None:
        return text
    folder = folder.replace(" ", "?")
    entry = _entry(folder, found)
    start, rest = found.start("rest"), found["rest"]
    ours = re.search(rf"(?<!\S){re.escape(entry)}", rest)
    if ours and not is_wanted:
        return text[: start + ours.start()] + text[start + ours.end() :]
    is_skipped = re.search(rf"(?<![\w*/])(\.\*|{re.escape(folder)})", rest)
    return text[:start] + entry + text[start:] if is_wanted and not is_skipped else text


def _entry(folder: str, setting: re.Match[str]) -> str:
    """The text that puts the folder first in the list, in that list's style."""
    separator = setting["gap"] if "\n" in setting["gap"] else " "
    if setting["opener"] != "[":
        return folder + separator
    quote = "'" if setting["rest"].startswith("'") else '"'
    return f"{quote}{folder}{quote},{separator}"
