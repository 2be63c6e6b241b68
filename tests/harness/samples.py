"""Host files, each with the errors and warnings that it should get."""

import json

from harness.agents import markdown

NAME = "name: NAME"
ABOUT = "description: Use for tests."
READ = "tools: Read"
NO_EDIT = "permission:\n  edit: deny"
HOOK = '{matcher: Bash, hooks: [{type: command, command: "true"}]}'


def listed(*rules):
    """OpenCode 2's `permissions`, from rules such as "shell deny git push *"."""
    items = []
    for action, effect, *resource in (rule.split(" ", 2) for rule in rules):
        items.append({"action": action, "resource": "".join(resource) or "*", "effect": effect})
    return f"permissions: {json.dumps(items)}"


def claude(*lines, **options):
    return markdown(NAME, ABOUT, *lines, **options)


def opencode(*lines, **options):
    return markdown(ABOUT, *lines, **options)


CLAUDE = {
    "plain": (claude(READ, "model: Sonnet", "color: red # Warm."), ""),
    "windows": ("\ufeff" + claude(READ).replace("\n", "\r\n"), ""),
    "block": (markdown(NAME, "description: |\n  a: b\n  <example>", "tools: [Read, Grep]"), ""),
    "new-names": (claude("tools: Read Task KillShell mcp__db__query", "author: x"), ""),
    "star": (claude('tools: "*"'), ""),
    "none": (claude("tools: []"), ""),
    "bare-star": (claude("tools: *"), "fragile-yaml"),
    "colon": (markdown(NAME, "description: when: x", READ), "fragile-yaml"),
    "colon-crlf": (markdown(NAME, "description: a: x", READ).replace("\n", "\r\n"), "fragile-yaml"),
    "colon-on": (markdown(NAME, "description: when: x\n  more", READ), "bad-syntax"),
    "colon-last": (markdown(NAME, "description: Examples:", READ), "bad-syntax"),
    "example": (
        markdown(NAME, "description: a\n<example>\nuser: b\n</example>", READ),
        "bad-syntax",
    ),
    "tab": (claude("tools:\n\t- Read"), "fragile-yaml"),
    "half": (claude("tools: [Read, Grep"), "fragile-yaml unknown-tool"),
    "hash": (markdown(NAME, "description: Fixes #12", READ), "cut-description"),
    "dashes": (markdown(NAME, "description: a --- b", READ), "all-tools cut-frontmatter"),
    "dashes-quoted": (markdown(NAME, 'description: "a --- b"', READ), "cut-frontmatter"),
    "dashes-comment": (claude("# --- limits", READ), "all-tools cut-frontmatter"),
    "rule-line": (claude("----", READ), "all-tools cut-frontmatter"),
    "changelog": (claude("allowed-tools: Read"), "all-tools ignored-restriction"),
    "starts-some": (claude("tools: Agent(plain)"), "weak-limit"),
    "blank-first": ("\n" + claude(READ), "no-frontmatter"),
    "unclosed": (f"---\n{NAME}\n{ABOUT}\n{READ}\n", "no-frontmatter"),
    "twice": (claude(READ, "tools: Grep"), "duplicate-key"),
    "nameless": (markdown(ABOUT, READ), "missing-key"),
    "list-description": (markdown(NAME, "description: [a]", READ), "bad-value"),
    "colon-name": (markdown('name: "a:b"', ABOUT, READ), "bad-name"),
    "omitted": (claude(), "all-tools"),
    "wrong-key": (claude("allowedTools: Read"), "all-tools ignored-restriction"),
    "capital-key": (claude("Tools: Read"), "all-tools ignored-restriction"),
    "sandbox": (claude(READ, "sandbox: {enabled: true}"), "ignored-restriction"),
    "null-tools": (claude("tools:"), "no-tools"),
    "typo": (claude("tools: Read, Gerp, LS"), "old-tool unknown-tool"),
    "our-word": (claude("tools: all"), "no-valid-tool unknown-tool"),
    "pattern": (claude("tools: Read, Bash(git diff:*)"), "pattern-ignored"),
    "deny-pattern": (claude("tools: Read, Bash", "disallowedTools: Bash(rm:*)"), "ignored-value"),
    "deny-typo": (claude("tools: Edit", "disallowedTools: edit"), "lost-denial"),
    "deny-map": (claude("tools: Edit", "disallowedTools: {Edit: true}"), "ignored-restriction"),
    "deny-half": (claude("disallowedTools: Write"), "weak-limit"),
    "both": (claude("tools: Read, Bash", "disallowedTools: Bash"), "granted-and-denied"),
    "memory": (claude("tools: Grep", "memory: project"), "adds-tools"),
    "memory-denied": (claude(READ, "memory: user", "disallowedTools: Edit, Write"), ""),
    "plan-mode": (claude("tools: Edit", "permissionMode: plan"), "weak-limit"),
    "model": (claude(READ, "model: sonet"), "bad-model"),
    "colour": (claude(READ, "color: grey", "maxturns: 3"), "ignored-value"),
    "claims": (
        markdown(NAME, "description: Never edits files.", "tools: Write"),
        "read-only-writes",
    ),
    "replicas": (markdown(NAME, "description: Sets up a read-only replica.", "tools: Write"), ""),
    "no-shell": (claude(READ, body="First run `git diff`.\n"), "prompt-needs-shell"),
    "knows-it": (claude(READ, body="You cannot run `git diff`.\n"), ""),
    "output-of": (claude(READ, body="Go by the output of `git diff`.\n"), "prompt-needs-shell"),
    "supplied": (claude(READ, body="The output of `git diff` is provided.\n"), ""),
    "hook": (claude(READ, f"hooks: {{PreToolUse: [{HOOK}]}}"), ""),
    "hook-list": (claude(READ, "hooks: []"), "bad-hook"),
    "hook-broken": (claude(READ, "hooks: {PreToolUse: [{command: x}]}"), "bad-hook"),
    "hook-other": (claude(READ, "hooks: {Stop: [x]}"), ""),
    "hook-empty": (claude(READ, "hooks:"), "ignored-value"),
    "hook-outside": (claude(READ, f"PreToolUse: [{HOOK}]"), "bad-hook"),
    "hook-stray": (claude(READ, "see_also: [{hooks: [x]}]"), "bad-hook"),
    "hook-deep": (claude(READ, "a: {b: {c: {d: {hooks: [x]}}}}"), "bad-hook"),
    "hook-deeper": (claude(READ, "a: {b: {c: {d: {e: {hooks: [x]}}}}}"), ""),
    "hook-word": (claude(READ, "a: {hooks: x}", "metadata: {hooks: [x]}"), ""),
    "silent": (claude(READ, body=""), "empty-prompt"),
}

OPENCODE = {
    "plain": (opencode(NO_EDIT, "model: mock/m", 'color: "#aabbcc"', "reasoningEffort: low"), ""),
    "windows": ("\ufeff" + opencode(NO_EDIT).replace("\n", "\r\n"), ""),
    "dashes": (markdown("description: a --- b", NO_EDIT), ""),
    "language": (opencode(NO_EDIT).replace("---", "---yaml", 1), ""),
    "deny-first": (opencode('permission: {"*": deny, read: allow, bash: {"ls *": allow}}'), ""),
    "legacy": (opencode("tools: {write: false, bash: true}", "permission: {bash: ask}"), ""),
    "colon": (markdown("description: when: x\n  more", NO_EDIT), "fragile-yaml"),
    "colon-crlf": (markdown("description: a: x", NO_EDIT).replace("\n", "\r\n"), "fragile-yaml"),
    "example": (markdown("description: a: b\n<example>", NO_EDIT), "bad-syntax"),
    "star": (opencode(NO_EDIT, "  *: deny"), "bad-syntax"),
    "twice": (opencode(NO_EDIT, "  edit: deny"), "duplicate-key"),
    "comment-first": ("<!-- x -->\n" + opencode(NO_EDIT), "no-frontmatter"),
    "README": ("# Our agents\n", "no-frontmatter"),
    "plural": (opencode("permissions: {edit: deny}"), "ignored-restriction"),
    "claude-key": (opencode("disallowedTools: Edit"), "ignored-restriction"),
    "capital": (opencode("permission: {Edit: deny}"), "lost-denial"),
    "agent-key": (opencode("permission: {agent: deny}"), "lost-denial"),
    "write-too": (opencode("permission: {edit: deny, write: deny}"), "ignored-value"),
    "allow-last": (opencode('permission: {edit: deny, "*": allow}'), "cancelled-denial"),
    "ask-last": (opencode('permission: {bash: {"ls *": allow, "*": ask}}'), "cancelled-rule"),
    "one-switch": (opencode("tools: {edit: false, write: true, bash: true}"), "cancelled-denial"),
    "half-list": (opencode("tools: {read: true}"), "ignored-restriction"),
    "bare-model": (opencode(NO_EDIT, "model: inherit"), "bad-model"),
    "named": (opencode(NO_EDIT, "name: Other"), "renamed"),
    "undescribed": (markdown(NO_EDIT), "no-description"),
    "new": (opencode(listed("edit deny", "shell deny git push *")), "one-version"),
    "new-and-old": (opencode(listed("edit deny"), NO_EDIT), ""),
    "new-lacks": (opencode(listed("grep deny"), NO_EDIT), "ignored-restriction one-version"),
    "new-old-name": (opencode(listed("bash deny")), "lost-denial"),
    "new-cancelled": (opencode(listed("edit deny", "* allow")), "cancelled-denial"),
    "new-field": (opencode(NO_EDIT, "request: {body: {a: 1}}"), "ignored-restriction"),
    "new-name": (opencode("permission: {shell: deny}"), "lost-denial"),
    "old-wildcard": (opencode('permission: {"bash*": deny}'), "one-version"),
    "title": (opencode(NO_EDIT), "overrides-builtin"),
}

STOPS_OPENCODE = ["color: blue", "color: #aabbcc", "tools: Read, Grep", "tools: {bash: no}"]
STOPS_OPENCODE += ["steps: 0", "variant: 2025-01-01", "permission: {webfetch: {a: deny}}"]


def tree(folder, samples):
    return {f"{folder}/{n}.md": text.replace("NAME", n) for n, (text, _) in samples.items()}
