"""The commands and their options. Each imports its own work, so none pays for another's."""

import functools
import os
from enum import StrEnum
from typing import Annotated

import typer

from agentgen import __version__, schemas, targets
from agentgen.hosts import HOSTS, PRODUCTS
from agentgen.model.output import Target
from agentgen.runtime.names import project_root

_TITLES = ", ".join(host.TITLE for host in HOSTS.values())

app = typer.Typer(
    help=f"Define subagents once; get least-privilege agents for {_TITLES}.",
    epilog="Start with `agentgen init`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Global = Annotated[
    bool, typer.Option("--global", help="Use each host's own config folder, for all projects.")
]
Product = Annotated[str | None, typer.Option(PRODUCTS.option, metavar="FOLDER", help=PRODUCTS.help)]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change; write nothing.")]
Force = Annotated[bool, typer.Option("--force", help="Discard the edits that are in the way.")]
# The published pre-commit hooks pass this, followed by the files that pre-commit has picked.
PreCommit = Annotated[bool, typer.Option("--pre-commit", hidden=True)]
Paths = Annotated[
    list[str] | None, typer.Argument(help="Files or folders. By default, the whole project.")
]


class Format(StrEnum):
    text = "text"
    json = "json"
    github = "github"


def call(argv: list[str]) -> int:
    try:
        app(argv, prog_name="agentgen")
    except SystemExit as done:
        return int(done.code or 0)
    return 0


def _targets(everywhere: bool, product: str | None, root: str | None = None) -> list[Target]:
    if everywhere or product:
        return targets.global_targets(root or project_root(), product)
    return targets.project_targets(root or project_root())


def _show_version(asked: bool) -> None:
    if asked:
        print(f"agentgen {__version__}")
        raise typer.Exit()


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass


@app.command()
def init(
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--host", metavar="NAME", help=f"Only for this host: {', '.join(HOSTS)}. Repeatable."
        ),
    ] = None,
    pool: Annotated[
        bool | None,
        typer.Option(
            "--pool/--no-pool", help="Add /agent-pool, or leave it out.", show_default=False
        ),
    ] = None,
    here: Annotated[
        bool, typer.Option("--here", help="Make this folder a project of its own.")
    ] = False,
    dry_run: DryRun = False,
    everywhere: Global = False,
    product: Product = None,
) -> None:
    """Add the six roles and agentgen.toml, then generate."""
    from agentgen import layout
    from agentgen.cli import init

    root = os.getcwd() if here else layout.new_root()
    choices = init.choices_of(hosts or (), pool)
    raise typer.Exit(init.init(root, _targets(everywhere, product, root), choices, dry_run))


@app.command()
def generate(
    dry_run: DryRun = False,
    force: Force = False,
    watch: Annotated[bool, typer.Option("--watch", help="Run again at each change.")] = False,
    everywhere: Global = False,
    product: Product = None,
) -> None:
    """Write each host's agents from the definitions."""
    from agentgen.cli import generate

    run = generate.watch if watch else generate.generate
    raise typer.Exit(run(_targets(everywhere, product), dry_run, force))


@app.command(context_settings={"allow_extra_args": True})
def check(
    context: typer.Context,
    everywhere: Global = False,
    product: Product = None,
    pre_commit: PreCommit = False,
) -> None:
    """Fail on invalid definitions, or stale or edited output."""
    from agentgen.cli import changed, generate

    if pre_commit:
        raise typer.Exit(changed.in_changed_projects(generate.check, context.args))
    if context.args:
        raise typer.BadParameter("`check` takes no paths; it checks the whole project")
    raise typer.Exit(generate.check(_targets(everywhere, product)))


@app.command()
def validate(
    paths: Paths = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    form: Annotated[Format, typer.Option("--format", help="text, json or github.")] = Format.text,
    pre_commit: PreCommit = False,
    notes: Annotated[bool, typer.Option("--notes", help="Show the notes too.")] = False,
) -> None:
    """Judge definitions, settings, task files and host agents.

    Example: agentgen validate --strict --format github
    """
    from agentgen.cli import changed, validate

    if pre_commit:
        whole_project = functools.partial(validate.validate, (), strict, form.value, notes)
        raise typer.Exit(changed.in_changed_projects(whole_project, paths or ()))
    raise typer.Exit(validate.validate(paths or (), strict, form.value, notes))


@app.command("import")
def import_(paths: Paths = None, dry_run: DryRun = False) -> None:
    """Turn existing host agents into definitions."""
    from agentgen.cli import adopt

    raise typer.Exit(adopt.adopt(paths or (), dry_run))


@app.command()
def audit(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what each agent can do, and what enforces that."""
    from agentgen.cli import inspect

    raise typer.Exit(inspect.audit(as_json))


@app.command()
def doctor() -> None:
    """Check that this machine's hosts agree with the project."""
    from agentgen.cli import inspect

    raise typer.Exit(inspect.doctor())


@app.command()
def schema(
    name: Annotated[str | None, typer.Argument(help=f"One of: {', '.join(schemas.NAMES)}.")] = None,
) -> None:
    """Print a JSON Schema, or all of them by name.

    Example: agentgen schema config > agentgen.schema.json
    """
    from agentgen.cli import inspect

    raise typer.Exit(inspect.schema(name))


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="The agent's name, such as docs or team/docs.")],
    description: Annotated[str | None, typer.Option(help="When to pick it.")] = None,
    tools: Annotated[str | None, typer.Option(help="By default: Read, Glob, Grep.")] = None,
    extends: Annotated[str | None, typer.Option(help="A definition or role to inherit.")] = None,
) -> None:
    """Start a definition.

    Example: agentgen new frontend-builder --extends builder
    """
    from agentgen.cli import setup

    raise typer.Exit(setup.new(name, description, tools, extends))


@app.command()
def remove(
    dry_run: DryRun = False,
    force: Force = False,
    everywhere: Global = False,
    product: Product = None,
) -> None:
    """Delete what agentgen wrote. Files that you edited are kept."""
    from agentgen.cli import setup

    raise typer.Exit(setup.remove(_targets(everywhere, product), dry_run, force))


@app.command()
def install(force: Force = False) -> None:
    """Install the runtime and the hosts' plugins for this user."""
    from agentgen.cli import install

    raise typer.Exit(install.install(force))


@app.command()
def uninstall() -> None:
    """Remove what `install` wrote. Projects and pool runs are kept."""
    from agentgen.cli import install

    raise typer.Exit(install.uninstall())


@app.command()
def pool() -> None:
    """Run a task graph on N subagents. See `agentgen pool --help`."""
    # Listed here for --help; entry.py hands `pool` to the runtime's own parser.
