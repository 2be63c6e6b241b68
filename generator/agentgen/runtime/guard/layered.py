"""Runs a command over the private layer, which is the method `namespaces`."""

from __future__ import annotations

from ..text import printable
from . import confine, linux, namespaces, system
from .changes import Changes
from .layer import Layer
from .removals import Removals
from .scope import Scope
from .supervisor import Supervisor, supervise

_NAMES_SHOWN = 10


def run(scope: Scope) -> int:
    if not confine.has_layer("namespaces", scope.tree):
        return _without_layer(scope)
    return supervise(lambda supervisor: _run(scope, supervisor))


def _without_layer(scope: Scope) -> int:
    from . import unlayered  # Few projects need it.

    def start(writable: list[str]) -> int:
        namespaces.enter_read_only(scope, writable)
        return linux.become(scope.argv)

    system.tell("this project cannot take a private layer, so only its build folders are writable")
    return unlayered.run(scope, start)


def _run(scope: Scope, supervisor: Supervisor) -> int:
    try:
        layer = Layer(scope)
    except OSError:
        return _without_layer(scope)
    removals = Removals(layer.upper, scope.tree, layer.removed)
    command = system.fork(lambda: _start(scope, layer))
    removals.follow()
    code = supervisor.wait_for(command)
    removals.catch_up()
    try:
        _finish(layer, supervisor)
    except OSError as error:
        system.tell(f"what this command built could not be kept: {error}")
    supervisor.answer(code)
    layer.clean_up()
    supervisor.wait_for_background()
    removals.catch_up()
    return code


def _start(scope: Scope, layer: Layer) -> int:
    if namespaces.enter_layered(scope, layer.kept.folder, layer.upper, layer.work):
        return linux.become(scope.argv)
    return _without_layer(scope)


def _finish(layer: Layer, supervisor: Supervisor) -> None:
    in_background = supervisor.has_background()
    changes = layer.close(in_background)
    if changes is None:
        return
    if in_background and changes.edited:
        supervisor.kill_background()
        system.tell("this command's background processes were ended, since they saw its edits")
    _report(changes, in_background)


def _report(changes: Changes, in_background: bool) -> None:
    discarded = changes.edited + changes.added
    if in_background:  # Other new files, such as logs, last until those processes end.
        discarded = [path for path in discarded if path in changes.sources]
    if changes.sources and changes.output:
        discarded += changes.output
        system.tell(
            f"what this command built is not kept, since it may come from {_list(changes.sources)}"
            ". Use such a build in the same command, or build in one that changes no source."
        )
    if discarded:
        names = _list(discarded)
        system.tell(f"this shell is read-only, so changes to these were discarded: {names}")


def _list(paths: list[str]) -> str:
    names = printable(", ".join(sorted(paths)[:_NAMES_SHOWN]))
    more = len(paths) - _NAMES_SHOWN
    return f"{names} and {more} more" if more > 0 else names
