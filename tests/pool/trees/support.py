"""A Python project with an editable install, made by hand."""

import json

from harness.machine import write_tree

CODE = "def main():\n    print('{}')\n"
# The part of setuptools' finder that matters: a table of packages, and a hook that uses it.
FINDER = """\
import sys
from importlib.util import spec_from_file_location
MAPPING: dict = {{'shop': {folder!r}}}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return spec_from_file_location(name, MAPPING[name] + '/__init__.py')
def install():
    sys.meta_path.append(Finder)
"""
SCRIPT = "import dependency, shop\nshop.main()\n"


def install(machine, venv, style="pth", package="src/shop", origin=None, purelib="true"):
    """Commit a package, and install it by hand as each kind of installer does."""
    machine.write(
        {
            f"{package}/__init__.py": CODE.format("old"),
            "pyproject.toml": "",
            ".gitignore": ".venv\n__pycache__\n_version.py\n",
        }
    )
    machine.commit()
    machine.run("python3", "-m", "venv", "--without-pip", venv, check=True)
    [site] = venv.glob("lib/*/site-packages")
    folder = machine.project / package
    styles = {
        "pth": {"shop.pth": f"# A comment.\r\n{folder.parent}\r\n"},
        "relative": {"easy-install.pth": "../../../../src\n"},
        "finder": {
            "__editable__.shop.pth": "import __editable___shop; __editable___shop.install()",
            "__editable___shop.py": FINDER.format(folder=str(folder)),
        },
        "links": {"shop.pth": str(machine.project / "build/__editable__.shop")},
        "none": {},
    }
    origin = {"url": machine.project.as_uri(), "dir_info": {"editable": True}, **(origin or {})}
    record = {
        "shop-1.dist-info/direct_url.json": json.dumps(origin),
        "shop-1.dist-info/WHEEL": f"Root-Is-Purelib: {purelib}\n",
    }
    write_tree(site, {"dependency.py": "", **record, **styles[style]})
    programs = {"shop": f"#!{venv}/bin/python\n{SCRIPT}", "native": "#!/bin/sh\necho native\n"}
    write_tree(venv / "bin", programs)
    for name in programs:
        (venv / "bin" / name).chmod(0o755)
    return site


def activate(machine, venv):
    machine.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{machine.env['PATH']}"}
