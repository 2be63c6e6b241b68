"""Define subagents once; get least-privilege agents for each host."""

__version__ = "0.3.0"
