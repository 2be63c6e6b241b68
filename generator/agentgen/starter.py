"""What `init` writes for the user to edit: agentgen.toml, with the choices made, and the roles."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping

from agentgen import config, files, markers
from agentgen.definitions import sources
from agentgen.findings import Rejected
from agentgen.hosts import DEFAULT_HOSTS, HOSTS
from agentgen.runtime.errors import UserError
from agentgen.runtime.names import CONFIG, ROLES
from agentgen.texts import fill

# Settings by their full names, such as "pool.enabled".
Choices = Mapping[str, str | bool | list[str]]

_CHOICE = re.compile(r"^(# )?(hosts|definitions|source|enabled) = [^#\n]*\n", re.MULTILINE)
_VALUE = r"""\[[^\]]*\]|"[^"\n]*"|'[^'\n]*'|\w+"""
# The digests of what release 0.1.0 wrote: its settings without their choices, and its roles.
_FIRST_RELEASE = (
    "4e0e826d95f793d7",
    "f320130e646d44f1",
    "ee72c0940618f81c",
    "0d70cd3ac2e41447",
    "15648d452b788e05",
    "1cfc90f001660caa",
    "ba674d7279450916",
)


def settings() -> str:
    models = {sources.role(role).fields.get("model", "default") for role in ROLES} - {"default"}
    unmapped = [
        (model, host)
        for model in sorted(models)
        for host in DEFAULT_HOSTS
        if HOSTS[host].own_model(model) is None
    ]
    return fill("templates", f"{CONFIG}.jinja", hosts=json.dumps(DEFAULT_HOSTS), unmapped=unmapped)


def is_untouched_role(role: str, text: str) -> bool:
    text = files.with_lf(text)
    return text == sources.role_text(role) or markers.digest(text) in _FIRST_RELEASE


def is_untouched_settings(text: str) -> bool:
    """Whether the text is what `init` writes, with any choices that it could have made."""
    try:
        config.parse(text)
    except Rejected:
        return False
    rest = _CHOICE.sub("", files.with_lf(text))
    return rest == _CHOICE.sub("", settings()) or markers.digest(rest) in _FIRST_RELEASE


def with_choices(text: str, choices: Choices) -> str:
    """Valid TOML with these settings in it. Its comments and its other lines stay."""
    for name, value in choices.items():
        expected = tomllib.loads(text)
        table, _, key = name.rpartition(".")
        place = expected.setdefault(table, {}) if table else expected
        place[key] = value
        written = json.dumps(value, ensure_ascii=False)
        for attempt in (text, *_ways_to_set(text, table, key, written)):
            if _means(attempt, expected):
                text = attempt
                break
        else:
            raise UserError(f"{CONFIG} has no clear place for `{name} = {written}`; add it by hand")
    return text


def _means(text: str, expected: object) -> bool:
    try:
        return tomllib.loads(text) == expected
    except tomllib.TOMLDecodeError:
        return False


def _ways_to_set(text: str, table: str, key: str, value: str) -> Iterator[str]:
    """TOML has many ways to write a table, so the caller tries each edit, the neatest first."""
    line, end = f"{key} = {value}", "\r\n" if "\r\n" in text else "\n"
    for found in re.finditer(rf"(?:^# *)?[\"']?\b{key}[\"']?\s*=\s*(?:{_VALUE})", text, re.M):
        yield text[: found.start()] + line + text[found.end() :]
    if not table:
        for found in re.finditer(r"(?m)^version\s*=.*\n", text):
            yield text[: found.end()] + line + end + text[found.end() :]
        yield line + end + text
        return
    for found in re.finditer(rf"(?m)^\s*\[\W*{table}\W*?\][^\r\n]*", text):
        yield text[: found.end()] + end + line + text[found.end() :]
    for found in re.finditer(rf"{table}\W*\{{", text):
        yield f"{text[: found.end()]} {line},{text[found.end() :]}"
        yield f"{text[: found.end()]} {line} {text[found.end() :]}"
    yield f"{text}{end}[{table}]{end}{line}{end}"
    yield f"{table}.{line}{end}{text}"


def install_source() -> Choices:
    """The address that this agentgen was installed from, if teammates could use it too.

    https://packaging.python.org/en/latest/specifications/direct-url/
    """
    from importlib import metadata  # It is slow to import, and only `init` needs it.

    try:
        recorded = metadata.distribution("agentgen-cli").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return {}
    origin = json.loads(recorded or "{}")
    if "vcs_info" not in origin or origin["url"].startswith("file:"):
        return {}
    without_password = re.sub(r"//(?!git@)[^/]*@", "//", origin["url"])
    return {"source": f"{origin['vcs_info']['vcs']}+{without_password}"}
