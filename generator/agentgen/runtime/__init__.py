"""What `agentgen install` copies: standard library only, Python 3.9, relative imports."""
