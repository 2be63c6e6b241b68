"""The pool's workers on this host."""

# OpenCode has no modes of its own. The pool gives these their meaning as it answers requests.
MODES = ("manual", "acceptEdits", "dontAsk")
UNCHECKED_MODES = ()

# A worker in a worktree needs these to get its role and its guard, committed or not.
PROJECT_FILES = (".opencode", "opencode.json", "opencode.jsonc", "AGENTS.md")
NEVER_COPIED = (".opencode/node_modules",)
MAIN_CHECKOUT_PATHS = ()
