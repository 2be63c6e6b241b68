"""Keeps N subagents busy over a task graph."""
