"""Gives a worktree a thin virtual environment in place of one of the user's.

It holds no packages. It imports the user's installed ones, but takes the project's own code from
the worktree. Installers treat it as the environment, so whatever they do stays in it.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil

from ...guard import system
from .. import store
from . import pythons
from .pythons import Environment
from .sources import Checkout

_ACTIVATE = """\
VIRTUAL_ENV={folder}
PATH="$VIRTUAL_ENV/bin:$PATH"
export VIRTUAL_ENV PATH
deactivate () {{ PATH=${{PATH#"$VIRTUAL_ENV/bin:"}}; unset VIRTUAL_ENV; }}
hash -r 2>/dev/null
"""


def outside_folder(top: str) -> str:
    """Holds the stand-ins for environments that are not in the checkout."""
    return f"{top}.python"


def location(environment: Environment, top: str) -> str:
    if environment.name:
        return os.path.join(top, environment.name)
    return os.path.join(outside_folder(top), re.sub(r"\W+", "-", environment.prefix)[-100:])


def provide(checkout: Checkout, environment: Environment, top: str) -> None:
    folder = location(environment, top)
    settings = os.path.join(folder, "pyvenv.cfg")
    if os.path.exists(settings):
        return
    site = os.path.normpath(os.path.join(folder, environment.library))
    shutil.rmtree(folder, ignore_errors=True)  # A crash may have left half of one.
    for part in (site, os.path.join(folder, "bin")):
        os.makedirs(part)
    os.symlink("lib", os.path.join(folder, "lib64"))
    store.write_text(os.path.join(folder, ".gitignore"), "*\n")
    _fill_site(checkout, environment, top, site)
    _fill_bin(environment, folder)
    system.write(settings, _settings(environment), 0o644)


def _settings(environment: Environment) -> str:
    lines = [f"home = {os.path.dirname(os.path.realpath(environment.python))}"]
    if environment.is_virtual:
        lines = store.read_text(os.path.join(environment.prefix, "pyvenv.cfg")).splitlines()
    # The system's packages are among `sites`, where their .pth files are redirected too.
    lines = [line for line in lines if not line.startswith("include-system-site-packages")]
    return "\n".join([*lines, "include-system-site-packages = false", ""])


def _fill_site(checkout: Checkout, environment: Environment, top: str, site: str) -> None:
    # Python reads .pth files in order of name, and the others may import from these folders.
    system.write(os.path.join(site, "+agentgen.pth"), "\n".join(environment.sites) + "\n", 0o644)
    # In reverse, so that of two files with one name, the one that Python would find first stays.
    for path in reversed(environment.finders()):
        text = _redirect_code(checkout, top, store.read_text(path))
        store.write_text(os.path.join(site, os.path.basename(path)), text)
    for path in reversed(environment.site_files("*.pth")):
        text = _redirect_pth(checkout, top, path)
        store.write_text(os.path.join(site, os.path.basename(path)), text)


def _redirect_pth(checkout: Checkout, top: str, path: str) -> str:
    folder, name = os.path.split(path)
    lines = pythons.pth_lines(path)
    if any(pythons.is_code(line) and "sitedir" in line for line in lines):
        # The code looks for its packages beside the file, so the file must run where it is.
        return f"import site; site.addpackage({folder!a}, {name!a}, None)\n"
    text = ""
    for line in lines:
        if pythons.is_code(line):
            text += _redirect_code(checkout, top, line) + "\n"
        else:
            text += _redirect(checkout, top, os.path.join(folder, line)) + "\n"
    return text


def _redirect_code(checkout: Checkout, top: str, code: str) -> str:
    def replace(quoted: re.Match[str]) -> str:
        moved = _redirect(checkout, top, quoted[2])
        return quoted[0] if moved == quoted[2] else ascii(moved)

    return pythons.QUOTED_PATH.sub(replace, code)


def _redirect(checkout: Checkout, top: str, path: str) -> str:
    name = checkout.tracked(path) or (checkout.tracked(f"{path}.py") or "").removesuffix(".py")
    return os.path.normpath(os.path.join(top, name)) if name else path


def _fill_bin(environment: Environment, folder: str) -> None:
    programs = os.path.join(folder, "bin")
    for name in ("python", "python3", f"python{environment.version}"):
        os.symlink(os.path.realpath(environment.python), os.path.join(programs, name))
    activate = _ACTIVATE.format(folder=shlex.quote(folder))
    system.write(os.path.join(programs, "activate"), activate, 0o644)
    sources = environment.bins[:1] if environment.is_virtual else reversed(environment.bins)
    for source in filter(os.path.isdir, sources):
        for name in sorted(set(os.listdir(source)) - set(os.listdir(programs))):
            text = _program(environment, os.path.join(source, name), f"{programs}/python")
            if text:
                system.write(os.path.join(programs, name), text, 0o755)


def _program(environment: Environment, path: str, python: str) -> str | None:
    """The text of a program that does what the user's does. A link would let writes through."""
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return None
    interpreter = pythons.script_python(path)
    is_same = os.path.realpath(interpreter or "/") == os.path.realpath(environment.python)
    if interpreter and (environment.is_virtual or is_same):
        with open(path, "rb") as file:
            body = os.fsdecode(pythons.SHEBANG.sub(b"", file.read(), count=1))
        return _shebang(python) + body
    if environment.is_virtual:
        return f'#!/bin/sh\nexec {shlex.quote(path)} "$@"\n'
    return None


def _shebang(python: str) -> str:
    if shlex.quote(python) == python and len(python) < 125:  # The kernel's limits on a #! line.
        return f"#!{python}\n"
    return f"""#!/bin/sh\n'''exec' {shlex.quote(python)} "$0" "$@"\n' '''\n"""
