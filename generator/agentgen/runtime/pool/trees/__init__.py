"""Prepares a worktree so that it runs its own code, and inspects it after its worker.

Every function here blocks, and can be repeated after a crash. `top` is a worktree's top folder,
and `checkout` is the top folder of the user's own.

Before a run     survey (with pythons and node)
Before a worker  prepare (with venvs, node and submodules), fence
After a worker   trespass, leftovers (with commits, submodules and hidden)
"""
