"""The `permission` block: as generated, and as rebuilt when OpenCode starts."""

import json
import random

import pytest

from agentgen.runtime.guard.decision import decide
from agentgen.runtime.hosts.opencode.permission import action_of, block, rules_for
from agentgen.runtime.rules import strictest
from guard.support import MAIN, definition, generate, policy
from harness.agents import fields_of

ACTIONS = ("allow", "ask", "deny")


def test_qas_file_names_what_it_lacks_and_then_denies_everything(machine):
    generate(machine, qa=definition(tools="Read, Glob, Grep, Bash"), free=definition(tools="all"))
    lacks = ("edit", "task", "skill", "webfetch", "websearch", "todowrite", "question", "lsp")
    permission = fields_of(machine.read(".opencode/agents/qa.md"))["permission"]
    assert list(permission.items()) == [(key, "deny") for key in (*lacks, "?*")]
    assert "permission" not in fields_of(machine.read(".opencode/agents/free.md"))


def test_the_rebuilt_block_is_the_stricter_of_the_users_rules_and_the_agents():
    rng = random.Random(5)

    def text(*extra):
        return " ".join(rng.choices(["a", "b", "ab", *extra], k=rng.randint(1, 3)))

    for _ in range(300):
        users = {"bash": {text("*", "a*", "?"): rng.choice(ACTIONS) for _ in range(3)}}
        asked = rng.choice(["Bash", ""]) + f" Bash({text('*', '*b')})"
        rules = policy(tools=f"Bash, Bash({text('*', 'a*')})", ask=asked)
        config = {"permission": users, "servers": [], "worktree": "/project"}
        built = block(rules, {"?*": "deny"}, config)
        for command in (text() for _ in range(15)):
            ours = decide(rules, "Bash", [command], "/project", confined=True).action
            expected = strictest(ours, action_of(rules_for("bash", users), command))
            assert action_of(rules_for("bash", built), command) == expected, (users, rules.rules)


@pytest.mark.parametrize(
    ("tool", "arguments", "refused"),
    [
        ("bash", {"command": "ls && git push origin"}, False),
        ("bash", {"command": "git -C . push"}, True),
        ("edit", {"filePath": "a/b.lock"}, False),
        ("edit", {"filePath": "link"}, True),
    ],
)
def test_a_question_that_the_host_would_skip_is_a_refusal(machine, tool, arguments, refused):
    generate(machine, x=definition(tools="all", ask="Bash(git push *), Edit(*.lock)"))
    (machine.project / "link").symlink_to("b.lock")
    root = str(machine.project)

    def ask(**request):
        request |= {"directory": root, "worktree": root, "servers": [], "version": 1}
        argv = ("python3", "-I", "-S", MAIN, "guard", "opencode", f"{root}/.agentgen")
        return json.loads(machine.run(*argv, stdin=json.dumps(request), check=True).stdout)

    setup = ask(hook="config", agents={"x": {}}, permission={}, shell=None)["agents"]["x"]
    call = {"agent": "x", "tool": tool, "hostTool": tool, "arguments": arguments}
    answer = ask(hook="before", permission=setup["permission"], wrapped=False, shell=None, **call)
    assert ("would not ask about this form" in answer.get("refusal", "")) == refused


@pytest.mark.parametrize(
    "pattern", ["*.lock", "a/**", "/a", "a/**/b", "a/*/b.lock", "a/[ab]", "**"]
)
@pytest.mark.parametrize("root", ["/tree", "/tree/sub"])
def test_the_host_asks_about_every_path_that_the_guard_would(pattern, root):
    rules = policy(root, tools="Edit", ask=f"Edit({pattern})")
    built = block(rules, {}, {"permission": {}, "servers": [], "worktree": "/tree"})
    paths = ["a", "b.lock", "a/b", "a/x/b", "a/x/b.lock", "a/b/c", "c/a"]
    asked = [path for path in paths if decide(rules, "Edit", [path], root, False).action == "ask"]
    assert asked
    for path in asked:
        from_the_tree = f"{root}/{path}".removeprefix("/tree/")
        assert action_of(rules_for("edit", built), from_the_tree) == "ask", path
