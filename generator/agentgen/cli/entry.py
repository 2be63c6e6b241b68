"""The one entry point."""

import gc
import sys

from agentgen.findings import Rejected
from agentgen.runtime.errors import exit_code


def main() -> None:
    gc.freeze()
    gc.set_threshold(200_000)  # A run keeps almost all that it allocates.
    code = run(sys.argv[1:])
    gc.freeze()  # Otherwise Python searches all of it for cycles as it exits.
    sys.exit(code)


def run(argv: list[str]) -> int:
    return exit_code(lambda: _reporting_findings(argv))


def _reporting_findings(argv: list[str]) -> int:
    try:
        return _dispatch(argv)
    except Rejected as rejected:
        from agentgen.cli.report import print_findings

        print_findings(rejected.findings)
        return 1


def _dispatch(argv: list[str]) -> int:
    # Typer is a quarter of a small run, so the most frequent bare commands go without it.
    match argv:
        case ["pool", *rest]:
            from agentgen.cli.pool import main as pool

            return pool(rest)
        case ["generate"]:
            from agentgen.cli.generate import generate

            return generate()
        case ["check"]:
            from agentgen.cli.generate import check

            return check()
        case ["import"]:
            from agentgen.cli.adopt import adopt

            return adopt()
        case ["validate"]:
            from agentgen.cli.validate import validate

            return validate()
    from agentgen.cli.app import call

    return call(argv)
