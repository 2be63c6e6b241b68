"""Runs the benchmarks and prints a Markdown table for each: run.py [PART...]"""

import importlib
import sys
from pathlib import Path

PARTS = ("generate", "validate", "commands", "guard", "layer", "pool")


def main(parts):
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # For `harness`.
    missed = 0
    for part in parts:
        print(f"\n### {part}\n\n| What | agentgen | Against | Ratio | Target |\n{'|---' * 5}|")
        for row in importlib.import_module(part).run():
            verdict = {None: "", True: ": met", False: ": **missed**"}[row.met]
            print("|", " | ".join((*row[:4], row.target + verdict)), "|", flush=True)
            missed += row.met is False
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or PARTS))
