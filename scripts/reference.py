"""The parts of the docs that come from the code, each between two HTML comments."""

import argparse
import json
import re

import typer

from agentgen import schemas
from agentgen.cli import app, pool
from agentgen.findings import CODES


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in r)} |" for r in lines)


def definition_keys():
    keys = schemas.keys("definition").items()
    return table(["Key", "Meaning"], ([f"`{key}`", rules["description"]] for key, rules in keys))


def settings():
    rows = []
    for key, rules in schemas.keys("config").items():
        inner = {f"{key}.{name}": each for name, each in rules.get("properties", {}).items()}
        for name, each in (inner or {key: rules}).items():
            default = f" By default, `{json.dumps(each['default'])}`." if "default" in each else ""
            rows.append([f"`{name}`", each["description"] + default])
    return table(["Setting", "Meaning"], rows)


def codes():
    return table(["Code", "Severity", "Meaning"], ([f"`{c}`", *rest] for c, rest in CODES.items()))


def _section(name, about, options):
    listed = f"\n\n{table(['Argument', 'Meaning'], options)}" if options else ""
    return f"### `agentgen {name}`\n\n{about}{listed}"


def _spelling(parameter):
    if not parameter.opts[0].startswith("-"):
        return f"`{parameter.opts[0].upper()}`"
    return ", ".join(f"`{option}`" for option in parameter.opts + parameter.secondary_opts)


def commands():
    sections = []
    for name, command in typer.main.get_command(app.app).commands.items():
        options = [[_spelling(p), p.help] for p in command.params if not p.hidden]
        about = re.sub(r"Example: (.*)", r"Example: `\1`", command.help)
        sections.append(_section(name, about, options))
    [choice] = (a for a in pool.parser()._actions if isinstance(a, argparse._SubParsersAction))
    for listed in (listed for listed in choice._choices_actions if listed.help):
        options = [
            [f"`{[*action.option_strings, action.metavar or action.dest][0]}`", action.help]
            for action in choice.choices[listed.dest]._actions
            if action.help and action.help != argparse.SUPPRESS and action.dest != "help"
        ]
        sections.append(_section(f"pool {listed.dest}", listed.help, options))
    return "\n\n".join(sections)


def refresh(page):
    parts = {part.__name__: part for part in (definition_keys, settings, codes, commands)}
    pattern = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda m: f"{m[1]}\n{parts[m[2]]()}\n\n{m[3]}", page, flags=re.DOTALL)
