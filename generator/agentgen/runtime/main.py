"""The runtime's entry point: python3 -I -S main.py pool|guard ...

The data directory has a copy of this file, which runs the active runtime. See installation.py.
"""

import gc
import os
import sys


def find_runtime() -> str:
    directory = os.path.dirname(os.path.abspath(__file__))
    pointer = os.path.join(directory, "current")
    if os.path.exists(pointer):
        with open(pointer, "rb") as file:
            return os.fsdecode(file.read()).removesuffix("\n")
    return directory


if __name__ == "__main__":
    if sys.argv[1:2] not in (["pool"], ["guard"]):
        print("usage: main.py pool|guard ...", file=sys.stderr)
        sys.exit(2)
    runtime = find_runtime()
    if not os.path.exists(os.path.join(runtime, "__init__.py")):
        print("agentgen: the runtime is missing; run `agentgen install`", file=sys.stderr)
        sys.exit(2)
    # Last on the path, so that no file beside the runtime can shadow the standard library.
    sys.path.append(os.path.dirname(runtime))
    # Python's searches for garbage, as it loads and as it exits, would add a tenth to each call.
    gc.set_threshold(200_000)
    cli = __import__(f"runtime.{sys.argv[1]}.cli", fromlist=["main"])
    code = cli.main(sys.argv[2:])
    gc.freeze()
    sys.exit(code)
