"""Enforces the limits that the hosts cannot."""
