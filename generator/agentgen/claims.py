"""Whether an agent's own words agree with its tools."""

import os
import re
from collections.abc import Iterator
from functools import cache

from agentgen import git, patterns
from agentgen.findings import Finding
from agentgen.model.document import Document
from agentgen.runtime.guard import paths
from agentgen.runtime.rules import PUSH_COMMANDS, SHELLS, Grants, Rule

_READ_ONLY = re.compile(
    r"(?:^|[.;(] ?|\b(?:is|an?|strictly) )read[- ]only\b(?! (?:repl|file|data|prop|field|mode))"
    r"|\b(?:never|does not|doesn't|cannot|without) (?:modif|edit|chang|writ)\w* "
    r"?(?:or \w+ )?(?:any |the |source )*(?:files|code\b(?! without)|anything|[.;,]|$)",
    re.IGNORECASE,
)
_JUDGE = re.compile(r"(?i)reviewer|auditor")
_GIT_COMMAND = re.compile(
    r"\b(?:(?:[Rr]un|[Ee]xecute|[Uu]se|[Uu]sing):? `?|(?:[Oo]utput of|[Cc]heck|with|via) `)"
    r"(git (?:diff|log|status|show|blame))"
)
_TEST_COMMAND = re.compile(
    r"\b(?:[Rr]un|[Ee]xecute):? `((?:npm|pnpm|yarn|pytest|cargo|make)\b[^`\n]*)"
)
# Words that show a sentence to forbid the command, or to leave it to someone else.
_NOT_ASKED = re.compile(r"(?i)\b(not|never|cannot|no|user|caller|them|given|receive\w*)\b|n't")
_SUPPLIED = re.compile(r"(?i)\b(given|provided|supplied|passed|pasted|caller)\b")


def check(document: Document, name: str, description: object, grants: Grants) -> Iterator[Finding]:
    edits = [tool for tool in ("Edit", "Write") if grants.unconditional(tool)]
    can = f"it can change any file with {' and '.join(edits)}; take that away"
    if edits and isinstance(description, str) and _READ_ONLY.search(description):
        message = f"the description says that this agent is read-only, but {can}"
        yield document.finding("read-only-writes", message, "description")
    elif "Edit" in edits and _JUDGE.search(name):
        message = f'"{name}" sounds as if it only reports, but {can}, or rename it'
        yield document.finding("read-only-writes", message, "tools")
    request = None if any(map(grants.has, SHELLS)) else _request_for_a_command(document.body)
    if request:
        message = f"the prompt asks for `{request[1]}`, but the agent has no shell"
        fix = "have its caller supply the output, or grant the command"
        yield document.body_finding("prompt-needs-shell", f"{message}; {fix}", request.start())


def check_shell(document: Document, root: str, grants: Grants) -> Iterator[Finding]:
    """Report rules of a definition that its shell does not honor."""
    reason = explain_shell_reads(root, grants)
    if reason:
        key = "deny" if grants.read_restrictions[0] in grants.deny else "ask"
        yield document.finding("shell-reads", reason, key)
    for rule in grants.tools + grants.ask if grants.confined else ():
        is_push = any(patterns.covers(Rule("Bash", push), rule) for push in PUSH_COMMANDS)
        if is_push and not any(patterns.covers(denial, rule) for denial in grants.deny):
            message = f"{rule} is granted, but a read-only shell cannot push; set `shell: writable`"
            yield document.finding("granted-and-denied", message, "tools")


def explain_shell_reads(root: str, grants: Grants) -> str | None:
    """Return how the agent's shell can read a restricted path of the project, and the fix."""
    rules = grants.read_restrictions
    if not rules or not any(map(grants.has, SHELLS)):
        return None
    if not grants.confined:
        return (
            f"a writable shell is not sandboxed, so commands ignore {', '.join(map(str, rules))}; "
            "set `shell: read-only`, or remove Bash"
        )
    path = _find_tracked_match(os.path.realpath(root), tuple(str(rule.pattern) for rule in rules))
    if path is None:
        return None
    return (
        f"the sandbox hides {path}, but git tracks it, so `git show` prints it; "
        "remove it from the repository, or narrow the pattern"
    )


@cache
def _find_tracked_match(root: str, path_patterns: tuple[str, ...]) -> str | None:
    # A path can match only if one of its names matches the last segment, which is quicker to test.
    is_candidate = paths.compile_name_matcher(list(map(paths.get_last_segment, path_patterns)))
    for path in git.ask(root, "ls-files", "-z"):
        if any(map(is_candidate, path.split("/"))):
            absolute_path = os.path.join(root, path)
            if any(paths.matches(one, absolute_path, [root], True) for one in path_patterns):
                return path
    return None


def _request_for_a_command(body: str) -> re.Match[str] | None:
    for pattern, needed_text in ((_GIT_COMMAND, "git "), (_TEST_COMMAND, " `")):
        if needed_text not in body:
            continue  # This test is much faster than the pattern.
        for match in pattern.finditer(body):
            before = re.split(r"[.\n]", body[max(match.start() - 80, 0) : match.start()])[-1]
            after = re.split(r"[.\n]", body[match.end() : match.end() + 80])[0]
            if not _NOT_ASKED.search(before) and not _SUPPLIED.search(after):
                return match
    return None
