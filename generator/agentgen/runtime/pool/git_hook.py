"""Runs the project's pre-commit hook on a task's commit, as `git commit` would have."""

from __future__ import annotations

import os

from ..guard import repository
from .git import git
from .private_repository import get_common_directory
from .trees.places import within

FAILURE_HINT = "That is the project's pre-commit hook, which --no-git-hooks turns off."

# A hook finds the project and its other scripts from its own path. So one in the user's checkout
# runs from the same path in the worktree, to which it is copied unless git tracks it.
# With HEAD on its parent, the task's changes are the staged ones. A formatter fails once and fixes
# the files, so it gets a second run. Its fixes stay in the index, for the `amend` step.
_SCRIPT = r"""
set -e
source=$1 target=$2 commit=$3
cd "./$(git rev-parse --show-cdup)"
if [ "$source" != "$target" ] && ! git cat-file -e "$commit^:$target/pre-commit" 2>/dev/null; then
  mkdir -p "$target"
  cp -RPf "$source/." "$target"
fi
git update-ref -m agentgen --no-deref HEAD "$commit^"
trap 'git update-ref -m agentgen --no-deref HEAD "$commit"' EXIT
git diff-tree -r -z --name-only --diff-filter=d "$commit^" "$commit" > .git/agentgen/staged
for run in first second; do
  before=$(git write-tree) status=0
  "$target/pre-commit" || status=$?
  git update-index -z --remove --stdin < .git/agentgen/staged
  if [ $status = 0 ] || [ "$(git write-tree)" = "$before" ]; then break; fi
done
exit $status
"""


def find_hook(project: str) -> str:
    """Return the path of the hook in the user's checkout, or "" if git would run none."""
    path = git(project, "rev-parse", "--git-path", "hooks/pre-commit", with_hooks=True)
    path = os.path.normpath(os.path.join(project, path))
    return path if os.path.isfile(path) and os.access(path, os.X_OK) else ""


def build_argv(project: str, hook: str, commit: str) -> list[str]:
    """Return the argv that runs `hook`, from `find_hook`, in the worktree that has `commit`."""
    source = os.path.realpath(os.path.dirname(hook))
    in_git_directory = within(source, get_common_directory(project))
    if in_git_directory:
        target = f".git/{in_git_directory}"
    else:
        target = within(source, repository.work_tree(project)) or source
    return ["sh", "-c", _SCRIPT, "sh", source, target, commit]
