"""The one decision that every host's adapter asks for. Tools are named as in definitions."""

from __future__ import annotations

import os
from collections.abc import Callable

from .. import installation
from ..names import SUPPORT
from ..rules import ALLOW, ASK, DENY, PUSH_COMMANDS, READING, SHELLS, WRITING, strictest
from . import checkouts, globs, repository
from .notice import why_unconfined
from .policy import FILE as POLICY_FILE
from .policy import Policy

_GIVE_UP = " Do not look for another way to do it; report it if it is needed."
_WRITE_IT_OUT = " A part known only at run time could be anything, so write values out."
_MAX_SHOWN = 120
# Hosts differ in what they call their general agent.
_SAME_AGENT = {"generalpurpose": "general"}


class Verdict:
    """ALLOW only means no objection: the user's own rules still apply."""

    def __init__(self, action: str, reason: str = "") -> None:
        self.action, self.reason = action, reason


def decide(policy: Policy, tool: str, subjects: list[str], cwd: str, confined: bool) -> Verdict:
    """`subjects` are the call's command, paths or agent. `confined`: a read-only shell is ready."""
    if not policy.grants.has(tool):
        return Verdict(DENY, f"{policy.name} does not have {tool}; work with the tools it has.")
    refusal = _uncheckable(policy, tool)
    if refusal:
        return Verdict(DENY, f"{policy.name} cannot use {tool}, since {refusal}.")
    if tool in WRITING and any(_is_guard_file(policy, path, cwd) for path in subjects):
        return Verdict(DENY, f"{policy.name} may not edit agentgen's own files.")
    verdicts = _by_rules(policy, tool, subjects, cwd)
    if subjects and tool in SHELLS and policy.grants.shell == "read-only":
        verdicts += [_check_push(policy, line) for line in subjects]
        if not confined:
            verdicts.append(Verdict(DENY, why_unconfined(policy)))
    return _strictest([Verdict(ALLOW), *verdicts])


def _check_push(policy: Policy, line: str) -> Verdict:
    """Deny a push that `line` spells out. remotes.py stops those that scripts start."""
    if not any(command.rpartition(" ")[2] in line for command in PUSH_COMMANDS):
        return Verdict(ALLOW)  # Most commands need not wait for the parser to load.
    from .commands import find_command

    push = find_command(line, PUSH_COMMANDS)
    if push is None:
        return Verdict(ALLOW)
    reason = f"{_show(push)} changes a remote repository, and {policy.name}'s shell is read-only."
    return Verdict(DENY, reason + _GIVE_UP)


def _by_rules(policy: Policy, tool: str, subjects: list[str], cwd: str) -> list[Verdict]:
    if not policy.grants.has_patterns(tool):
        return [_unmatched(policy, tool, tool)]
    if not subjects:
        return [Verdict(DENY, f"This {tool} call does not say what it acts on.")]
    if tool in SHELLS:
        return [verdict for line in subjects for verdict in _line(policy, tool, line, cwd)]
    if tool in READING or tool in WRITING:
        return list(map(_Paths(policy, tool, cwd).judge, subjects))
    return [_agent(policy, tool, name) for name in subjects]


def visible(policy: Policy, tool: str, searched: str, cwd: str) -> Callable[[str], bool]:
    """Which files may show in the results of a search. One that needs asking stays out, unless
    the user was asked about this very search."""
    paths = _Paths(policy, tool, cwd)
    shown = (ALLOW, ASK) if paths.judge(searched).action == ASK else (ALLOW,)
    known: dict[str, bool] = {}

    def is_visible(path: str) -> bool:
        if path not in known:
            known[path] = paths.judge(path).action in shown
        return known[path]

    return is_visible


def _strictest(verdicts: list[Verdict]) -> Verdict:
    action = strictest(*(verdict.action for verdict in verdicts))
    return next(verdict for verdict in verdicts if verdict.action == action)


def _uncheckable(policy: Policy, tool: str) -> str | None:
    """Why a tool would get round the agent's limits."""
    grants = policy.grants
    is_read_only = grants.shell == "read-only"
    if tool == "PowerShell" and (is_read_only or grants.has_patterns(tool)):
        return "its commands cannot be checked; use Bash"
    if tool == "Workflow" and (grants.has_patterns("Agent") or grants.denies("Agent")):
        return "the agents that it starts cannot be checked"
    only_reads = is_read_only and not any(map(grants.has, WRITING))
    if tool in ("EnterWorktree", "ExitWorktree") and only_reads:
        return "that changes the repository"
    return None


def _is_guard_file(policy: Policy, path: str, cwd: str) -> bool:
    real = os.path.realpath(os.path.join(cwd, path))
    # A policy in a subdirectory would apply to a session that starts there.
    supports = [path for path in repository.ancestors(real) if os.path.basename(path) == SUPPORT]
    names = (POLICY_FILE, "policy")
    paths = [os.path.join(one, name) for one in (policy.support, *supports) for name in names]
    paths += installation.list_protected_directories()
    return any(repository.inside(real, protected) for protected in paths)


def _show(text: str) -> str:
    return f"`{text}`" if len(text) <= _MAX_SHOWN else f"`{text[:_MAX_SHOWN]}...`"


def _judge(
    policy: Policy,
    tool: str,
    what: str,
    hits: Callable[[str, bool], bool],
    needs_grant: bool = True,
) -> Verdict:
    """`hits(pattern, restricts)` says whether a pattern matches the subject."""
    for action in (DENY, ASK, ALLOW):
        for name, pattern in policy.grants.patterns(action, tool):
            if not hits(pattern, action != ALLOW):
                continue
            falls = f"{what} falls under {policy.name}'s rule `{action}: {name}({pattern})`."
            return Verdict(action, falls + _GIVE_UP if action == DENY else falls)
    return _unmatched(policy, tool, what) if needs_grant else Verdict(ALLOW)


def _unmatched(policy: Policy, tool: str, what: str) -> Verdict:
    """The verdict on a call that no pattern matches."""
    action = policy.grants.otherwise(tool)
    if action != DENY:
        return Verdict(action, f"{policy.name} needs your approval for {what}.")
    granted = policy.grants.patterns(ALLOW, tool) + policy.grants.patterns(ASK, tool)
    listed = ", ".join(f"{name}({pattern})" for name, pattern in granted)
    advice = "Stay within that, or report what you need."
    return Verdict(DENY, f"{what} is not granted to {policy.name}, which has {listed}. {advice}")


def _line(policy: Policy, tool: str, line: str, cwd: str) -> list[Verdict]:
    from . import commands  # Only a shell call waits for the parser to load.

    grants = policy.grants
    is_restricted = bool(grants.patterns(DENY, tool) or grants.patterns(ASK, tool))
    try:
        parts = commands.parts_of(line, cwd, with_readings=is_restricted)
    except commands.Unclear as error:
        return [Verdict(DENY, f"This command cannot be checked against the rules: {error}.")]
    verdicts = []
    for part in parts:
        what = f"The redirection {_show(part.text)}" if part.writes else _show(part.text)
        verdict = _judge(policy, tool, what, part.matches, needs_grant=part.needs_grant)
        if part.is_uncertain:
            verdict.reason = verdict.reason.replace(_GIVE_UP, _WRITE_IT_OUT)
        verdicts.append(verdict)
    return verdicts


def _agent(policy: Policy, tool: str, name: str) -> Verdict:
    def hits(pattern: str, restricts: bool) -> bool:
        # A host may put a folder or a plugin before an agent's name. A plugin's agent is another
        # agent, so only a restriction reaches it.
        known_as = [name, name.rpartition("/")[2]]
        if restricts:
            known_as.append(name.rpartition(":")[2])
        if "/" not in name and not pattern.endswith("*"):
            pattern = pattern.rpartition("/")[2]
        return any(globs.matches(_plain_name(pattern), _plain_name(known)) for known in known_as)

    return _judge(policy, tool, f"The agent {_show(name)}", hits)


def _plain_name(name: str) -> str:
    """A host may find an agent whatever its case and separators."""
    name = "".join(char for char in name.lower() if char not in " _-")
    return _SAME_AGENT.get(name, name)


class _Paths:
    def __init__(self, policy: Policy, tool: str, cwd: str) -> None:
        self.policy, self.tool, self.cwd = policy, tool, os.path.realpath(cwd)
        root = policy.root
        trees = checkouts.list_checkouts(root, [self.cwd])
        roots = checkouts.map_project_roots(root, trees)
        self.all_roots = list(dict.fromkeys([root, *roots.values()]))
        # A grant also applies in the current work tree, if that shares the project's objects.
        current_tree = repository.holding(self.cwd, trees)
        self.granted_roots = [root]
        project_git_directory = repository.git_folder(trees[0])
        if project_git_directory in checkouts.list_git_directories(current_tree):
            self.granted_roots.append(roots[current_tree])

    def judge(self, path: str) -> Verdict:
        written = os.path.join(self.cwd, path)
        if "\0" in written:
            return Verdict(DENY, "The path holds a NUL character.")
        tidy = os.path.normpath(written)
        # After a symlink, `..` leads elsewhere if the host tidies the path first.
        reals = {os.path.realpath(form) for form in {written, tidy}}
        return _strictest([self._judge_real(path, tidy, real) for real in sorted(reals)])

    def _judge_real(self, path: str, tidy: str, real: str) -> Verdict:
        from .paths import matches  # Only a file tool waits for this to load.

        def hits(pattern: str, restricts: bool) -> bool:
            if restricts:
                return any(matches(pattern, form, self.all_roots, True) for form in {real, tidy})
            return matches(pattern, real, self.granted_roots, False)

        policy, tool = self.policy, self.tool
        if tool in ("Grep", "Glob") and os.path.isdir(real) and not policy.grants.bare(ASK, tool):
            limits = policy.grants.patterns(DENY, tool) + policy.grants.patterns(ASK, tool)
            if not any(hits(pattern, True) for _, pattern in limits):
                return Verdict(ALLOW)  # Granted files may lie below; `visible` hides the rest.
        shown = _show(path) if real == tidy else f"{_show(path)}, which is {_show(real)},"
        return _judge(policy, tool, shown, hits)
