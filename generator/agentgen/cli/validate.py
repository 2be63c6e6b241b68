"""`validate`."""

from collections.abc import Sequence

from agentgen import validate as validation
from agentgen.cli.report import count, print_findings, say, tally
from agentgen.findings import Finding
from agentgen.runtime.names import project_root


def validate(
    paths: Sequence[str] = (), strict: bool = False, form: str = "text", notes: bool = False
) -> int:
    findings, judged = validation.validate(project_root(), paths)
    shown = findings
    if not notes and form != "json":
        shown = [finding for finding in findings if finding.severity != "note"]
    print_findings(shown, form, every_note=True)
    if form == "text":
        say(_summary(judged, findings, has_more=len(shown) < len(findings)))
    failing = ("error", "warning") if strict else ("error",)
    return 1 if any(finding.severity in failing for finding in findings) else 0


def _summary(judged: int, findings: Sequence[Finding], has_more: bool) -> str:
    if not judged and not findings:
        return "No agent files here; name the ones to judge, or start with `agentgen init`."
    outcome = tally(findings) if findings else "no findings"
    return f"{count(judged, 'file')}: {outcome}{' (--notes shows them)' if has_more else ''}."
