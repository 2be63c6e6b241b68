"""The pool's workers on this host."""

MODES = ("manual", "acceptEdits", "auto", "dontAsk", "plan", "bypassPermissions")
UNCHECKED_MODES = ("bypassPermissions",)

# A worker in a worktree needs these to get its role and its guard, committed or not.
PROJECT_FILES = (".claude", ".mcp.json", "CLAUDE.md", "CLAUDE.local.md")
NEVER_COPIED = (".claude/worktrees",)
# The host reads these from the main checkout when the top of a linked worktree lacks them.
MAIN_CHECKOUT_PATHS = (
    ".claude/agentgen",  # Not the host's: it lists the agents that the guard must check.
    ".claude/agents",
    ".claude/commands",
    ".claude/skills",
    ".claude/settings.local.json",
)
