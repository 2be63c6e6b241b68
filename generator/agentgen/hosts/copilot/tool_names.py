"""The names in an agent's `tools`, to and from those of a definition."""

from agentgen.runtime.rules import ALL, Grants, Rule

# What we write for each tool. VS Code knows most of these names too.
WRITTEN = {
    "Read": "read",
    "Glob": "glob",
    "Grep": "grep",
    "Edit": "edit",
    "Write": "edit",
    "Bash": "execute",
    "Agent": "agent",
    "WebFetch": "web_fetch",
    "WebSearch": "web_search",
    "Skill": "skill",
    "TodoWrite": "todo",
    "AskUserQuestion": "ask_user",
    "LSP": "lsp",
}
_SETS = {"search": ("glob", "grep"), "web": ("web_fetch", "web_search")}

# What the host makes of each name, in any letter case. Many are VS Code's.
_READ = {
    "*": (ALL,),
    "read view readfile notebookread": ("Read",),
    "search codebase": ("Glob", "Grep"),
    "glob filesearch": ("Glob",),
    "grep rg textsearch": ("Grep",),
    "edit write multiedit notebookedit apply_patch": ("Edit", "Write"),
    "editfiles": ("Edit",),
    "create createfile createdirectory": ("Write",),
    "execute bash shell powershell runcommands runinterminal": ("Bash",),
    "agent task custom-agent runsubagent": ("Agent",),
    "web": ("WebFetch", "WebSearch"),
    "web_fetch webfetch": ("WebFetch",),
    "web_search websearch": ("WebSearch",),
    "skill": ("Skill",),
    "todo todos todowrite update_todo": ("TodoWrite",),
    "ask_user": ("AskUserQuestion",),
    "lsp": ("LSP",),
    "sql read_bash stop_bash list_bash read_agent write_agent list_agents": (),
}
MEANINGS = {name: tools for names, tools in _READ.items() for name in names.split()}
# What stands before the slash in one of VS Code's own tools.
_NO_SERVERS = ("agent", "edit", "execute", "read", "runcommands", "search", "vscode", "web")


def meaning(name: str) -> tuple[str, ...] | None:
    """The tools of a definition that a name grants. None if the host does not know the name.

    The host also looks up the part after a slash by itself, so `db/execute` grants the shell.
    """
    server, _, tool = name.rpartition("/")
    own = None if server and tool == ALL else MEANINGS.get(tool.lower())
    if not server or server.lower() in _NO_SERVERS:
        return own
    return (f"mcp__{server}" if tool == ALL else f"mcp__{server}__{tool}", *(own or ()))


def mcp_name(tool: str) -> str | None:
    server, _, own = tool.removeprefix("mcp__").removesuffix("__*").partition("__")
    if "*" in server + own:
        return None
    # With a slash, such a tool would bring the host's own tool of that name.
    return f"{server}-{own}" if own.lower() in MEANINGS else f"{server}/{own or '*'}"


def listed(grants: Grants, has_guard: bool) -> list[str]:
    """Without the guard, a name is left out if it would also give a tool that is denied."""
    if grants.everything:
        return [ALL]
    names = []
    for tool in grants.names:
        name = mcp_name(tool) if tool.startswith("mcp__") else WRITTEN.get(tool)
        if name and (has_guard or not _gives_a_denied_tool(grants, tool, name)):
            names.append(name)
    return _with_sets(names)


def _gives_a_denied_tool(grants: Grants, tool: str, name: str) -> bool:
    """`edit` is two tools, and a server may have one that is denied."""
    if any(map(grants.denies, MEANINGS.get(name, ()))):
        return True
    return any(rule.pattern is None and Rule(tool).names(rule.tool) for rule in grants.deny)


def _with_sets(names: list[str]) -> list[str]:
    for name, members in _SETS.items():
        if set(members) <= set(names):
            names = [name if each in members else each for each in names]
    return list(dict.fromkeys(names))


def needs_guard(grants: Grants) -> bool:
    if grants.guarded or (grants.everything and grants.deny):
        return True
    return listed(grants, has_guard=True) != listed(grants, has_guard=False)
