"""Bodies with `template: true`."""

import _thread
import re
import signal
import threading
import traceback
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from agentgen import conflict_markers, files
from agentgen.findings import Finding, Rejected
from agentgen.model.document import Document

MAX_SECONDS = 2.0


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        limit = 100 if operator == "**" else files.MAX_BYTES
        sizes = [len(x) if isinstance(x, str | list | tuple) else abs(x) for x in (left, right)]
        if sizes[0] * sizes[1] > limit:
            raise ValueError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)


@cache
def _environment(root: str) -> jinja2.Environment:
    def include(path: str) -> tuple[str, str, Any]:
        if not files.is_inside(root, path):
            raise ValueError(f'"{path}" is outside the project')
        try:
            return files.read_text(root, path), path, lambda: False  # Reread under --watch.
        except Rejected as rejected:
            raise jinja2.TemplateNotFound(path, f"{path}: {rejected.findings[0].message}") from None

    return _Sandbox(
        loader=jinja2.FunctionLoader(include),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )


def _give_up(*_: object) -> None:
    raise TimeoutError(f"it runs for over {MAX_SECONDS} seconds")


def _line_in_template(error: Exception) -> int:
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename in ("<template>", "<unknown>"):
            return frame.lineno or 1
    return 1


def render(root: str, document: Document, context: Mapping[str, Any]) -> str:
    pieces, size = [], 0
    # Windows has no alarm signal, so a thread raises one that it does have.
    signal.signal(signal.SIGABRT, _give_up)
    timer = threading.Timer(MAX_SECONDS, _thread.interrupt_main, [signal.SIGABRT])
    timer.start()
    try:
        for piece in _environment(root).from_string(document.body).generate(context):
            pieces.append(piece)
            size += len(piece)
            if size > files.MAX_BYTES:
                raise ValueError("the result is over 1 MB")
    except Exception as error:  # A template can raise whatever Python can.
        line = document.body_line + _line_in_template(error) - 1
        fix = "it can use `host`, `vars.NAME` from agentgen.toml and the project's files"
        message = f"the template fails: {error}; {fix}"
        raise Rejected(Finding(document.path, line, "bad-template", message)) from None
    finally:
        timer.cancel()
    prompt = re.sub(r"\r\n?", "\n", "".join(pieces))
    if conflict := conflict_markers.find_conflict(document.path, prompt):
        message = f"an included file or a variable has an {conflict.message}"
        raise Rejected(document.body_finding(conflict.code, message))
    return prompt
