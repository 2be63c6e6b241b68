"""The guard on a guest: a program that loads the agent files of a host other than itself.

It runs the hooks in an agent's own file, which name the agent. This part is shared because a
project needs it without having chosen that program as a host.
"""
