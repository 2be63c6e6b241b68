"""The pool's workers on this host."""

MODES = ("manual", "acceptEdits", "dontAsk", "bypassPermissions")
UNCHECKED_MODES = ("bypassPermissions",)

# A worker in a worktree needs these to get its role and its guard, committed or not.
PROJECT_FILES = (
    ".github/agentgen",
    ".github/agents",
    ".github/copilot",
    ".github/copilot-instructions.md",
    ".github/hooks",
    ".github/instructions",
    ".github/skills",
    "AGENTS.md",
)
NEVER_COPIED = ()
MAIN_CHECKOUT_PATHS = ()
