"""The text of a generated file: from a Jinja template that ships with agentgen, or as JSON."""

import json
from typing import Any

import minijinja

from agentgen.files import read_bundled
from agentgen.markers import marker

# Loading Jinja2 and compiling these templates with it would be a third of a small run.
_ENVIRONMENT = minijinja.Environment(
    loader=lambda name: read_bundled(*name.split("/", 1)),
    auto_escape_callback=lambda name: False,
    undefined_behavior="strict",
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


def fill(package: str, name: str, /, **values: Any) -> str:
    """Render a file of templates/ or commands/. It gets a `marker` unless one is given."""
    return _ENVIRONMENT.render_template(f"{package}/{name}", **{"marker": marker(), **values})


def json_text(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
