"""How rules combine, and what path and agent patterns match."""

import os
import random
import subprocess

import pytest

from agentgen.patterns import problem
from agentgen.runtime.guard.decision import decide, visible
from agentgen.runtime.guard.paths import matches
from guard.support import policy


def action(rules, tool, *subjects, cwd=None, confined=True):
    return decide(rules, tool, list(map(str, subjects)), str(cwd or rules.root), confined).action


@pytest.mark.parametrize(
    ("tools", "ask", "deny", "call", "expected"),
    [
        ("Bash(ls *)", "", "Bash", "Bash ls", "deny"),
        ("Bash(ls -l)", "", "Bash(ls *)", "Bash ls -l", "deny"),
        ("Bash(ls *)", "Bash", "", "Bash ls", "allow"),
        ("Bash(ls *)", "Bash", "", "Bash pwd", "ask"),
        ("Bash(ls -l)", "Bash(ls *)", "", "Bash ls -l", "ask"),
        ("Read", "Bash(ls *)", "", "Bash pwd", "deny"),
        ("Bash", "", "Bash(> /dev/*)", "Bash ls >>/dev/sda", "deny"),
        ("Bash(ls), Bash(> /tmp/*)", "", "", "Bash ls >/tmp/a", "allow"),
        ("Bash(ls), Bash(*.py)", "", "", "Bash ls >a.py", "deny"),
        ("all", "WebFetch", "", "WebFetch x", "ask"),
        ("all", "", "Bash(rm *)", "Monitor rm x", "deny"),
        ("all", "", "Bash(rm *)", "PowerShell ls", "deny"),
        ("all", "", "Agent(builder)", "Workflow x", "deny"),
        ("Edit(src/**), Write", "", "", "Write docs/a", "deny"),
        ("Edit(src/**), Write", "", "", "Write src/a", "allow"),
        ("Edit(src/**), Write", "Edit", "", "Write docs/a", "ask"),
        ("Edit(src/**)", "", "", "NotebookEdit src/a", "deny"),
        ("Edit, Edit(src/**)", "", "", "Edit docs/a", "allow"),
        ("Write", "Edit(a)", "", "Write b", "allow"),
        ("all", "", "Write(*.lock)", "Edit a/b.lock", "deny"),
        ("all", "Bash", "", "Write .agentgen/policy/x.json", "deny"),
        ("Read(src/**), Grep", "", "", "Grep docs/a", "deny"),
        ("mcp__git", "", "", "mcp__git__log x", "allow"),
        ("mcp__git", "", "", "mcp__github__log x", "deny"),
        ("mcp__git__*", "mcp__git__push", "", "mcp__git__push x", "ask"),
        ("Agent(qa)", "", "", "Agent team/qa", "allow"),
        ("Agent(qa)", "", "", "Agent other:qa", "deny"),
        ("Agent(team/qa)", "", "", "Agent qa", "allow"),
        ("Agent(team/*)", "", "", "Agent builder", "deny"),
        ("Agent", "", "Agent(builder)", "Agent agentgen:Builder", "deny"),
        ("Agent", "", "Agent(general-purpose)", "Agent general", "deny"),
    ],
)
def test_how_rules_combine(tools, ask, deny, call, expected):
    assert action(policy("/project", tools, ask, deny), *call.split(" ", 1)) == expected


def test_a_read_only_shell_is_refused_when_it_cannot_be_confined():
    qa = policy(tools="Bash, EnterWorktree", deny="Bash(rm *)", shell="read-only")
    assert action(qa, "Bash", "ls") == "allow"
    assert action(qa, "Bash", "ls", confined=False) == "deny"
    assert action(qa, "Bash", "rm x", confined=False) == "deny"
    assert action(qa, "EnterWorktree") == "deny"


@pytest.mark.parametrize(
    ("pattern", "path", "granted", "denied"),
    [
        ("*.env", "a/b/.env", True, True),
        ("**/*.env*", ".env.local", True, True),
        ("*.env", "/elsewhere/.env", False, True),
        ("**", "../project-2/a", False, True),
        ("node_modules/**", "a/node_modules/b", False, False),
        ("/a", "b/a", False, False),
        ("./a", "a", True, True),
        ("//etc/**", "/etc/passwd", True, True),
        ("~/.ssh", os.path.expanduser("~/.ssh/id"), True, True),
        ("app/\\[id]/**", "app/[id]/page", True, True),
        ("비밀/**", "\u1107\u1175\u1106\u1175\u11af/a", True, True),
    ],
)
def test_where_path_patterns_reach(pattern, path, granted, denied):
    assert (action(policy(tools=f"Read({pattern})"), "Read", path) == "allow") == granted
    assert (action(policy(tools="Read", deny=f"Read({pattern})"), "Read", path) == "deny") == denied


def test_path_patterns_agree_with_git(machine):
    rng = random.Random(5)
    names, parts = ["a", "b", "ab", ".a"], ["a", "b", "*", "a*", "?b", "[ab]", "[!a]", "**"]
    paths = {"/".join([*rng.choices(names, k=rng.randint(0, 3)), "f"]) for _ in range(60)}
    machine.write(dict.fromkeys(paths, ""))
    root = str(machine.project)
    for _ in range(150):
        pattern = "/".join(rng.choices(parts, k=rng.randint(1, 3)))
        pattern = rng.choice(["", "/"]) + pattern + rng.choice(["", "/", "/f"])
        if pattern.rstrip("/").endswith("**"):
            continue  # Ours also matches the folder itself, so that it cannot be listed.
        argv = ["git", "ls-files", "--others", "--ignored", "--exclude", pattern]
        ignored = subprocess.check_output(argv, cwd=root, env=machine.env, text=True).split()
        ours = [path for path in paths if matches(pattern, f"{root}/{path}", [root], False)]
        assert sorted(ours) == sorted(ignored), pattern


def test_paths_are_judged_after_symlinks_and_dots(machine):
    root = machine.project
    machine.write({"src/deep/er/a": "", "other/a": "", "../vault/key": ""})
    links = {"src/out": "../other", "src/new": "../new", "in": "src/deep/er", "secrets": "../vault"}
    for link, target in links.items():
        (root / link).symlink_to(target)
    rules = policy(root, "Read, Edit(src/**)", deny="Read(secrets/**)")
    for path in ("src/out/a", "src/new", "src/../other/a", "src/out/../a", "in/../a"):
        assert action(rules, "Edit", path) == "deny", path
    assert action(rules, "Edit", "in/a") == "allow"
    assert action(rules, "Read", "secrets/key") == action(rules, "Read", "../vault/key") == "deny"


def test_patterns_follow_an_agent_into_its_worktree(machine):
    machine.commit()
    machine.run("git", "worktree", "add", ".claude/worktrees/w", check=True)
    tree = machine.project / ".claude/worktrees/w"
    rules = policy(machine.project, "Read, Edit(src/**)", deny="Read(secrets/**)")
    assert action(rules, "Edit", tree / "src/a", cwd=tree) == "allow"
    assert action(rules, "Edit", tree / "src/a") == "deny"
    assert action(rules, "Read", tree / "secrets/a") == "deny"


def test_a_search_shows_files_that_need_asking_only_once_asked(tmp_path):
    (tmp_path / "private").mkdir()
    rules = policy(tmp_path, "Read, Grep", ask="Read(private/**)")
    assert not visible(rules, "Grep", ".", str(tmp_path))("private/a")
    assert action(rules, "Grep", "private") == "ask"
    assert visible(rules, "Grep", "private", str(tmp_path))("private/a")


@pytest.mark.parametrize(
    ("tool", "pattern", "why"),
    [
        ("Bash", "git diff*", None),
        ("Bash", "rm -rf /*", None),
        ("Bash", "git commit -m 'a; b':*", None),
        ("Read", "**/*.env*", None),
        ("Edit", "My Documents/**", None),
        ("Bash", "curl * | sh", "each command of a line is judged alone"),
        ("Bash", "> /dev/*", None),
        ("Bash", "cat $FILE", "use * instead"),
        ("Bash", "git diff:*, git log:*", "one rule for each"),
        ("Bash", '"git push *"', "leave them out"),
        ("Bash", "git push, git reset", "one rule for each: Bash(git push), Bash(git reset)"),
        ("Bash", "git push --force,git reset", "Bash(git push --force), Bash(git reset)"),
        ("Bash", "rm,mv", "Bash(rm), Bash(mv)"),
        ("Bash", "cut -d, -f1 *", None),
        ("Bash", "cargo test --features a,b", None),
        ("Bash", "echo 'a, b'", None),
        ("Bash", "ruff check --select E,F src", None),
        ("Bash", "ps -o pid,ppid,comm ax", None),
        ("Bash", "rm -rf src,git push", "Bash(rm -rf src), Bash(git push)"),
        ("Read", "**/.*.swp", None),
        ("Read", ".*.env", "**/.*.EXT"),
        ("Bash", "git push .*", "no regular expression"),
        ("Bash", "git push.*", "no regular expression"),
        ("Bash", "git\\s+push", "no regular expression"),
        ("Bash", "^git push", "leave out ^ and $"),
        ("Bash", "rm -rf '.'*", None),
        ("Bash", "cat .env.*", None),
        ("Bash", "go test ./...", None),
        ("Bash", "pip install -e .[dev]", None),
        ("Bash", "npm run test:*", None),
        ("Bash", "npm run test:unit", None),
        ("Bash", "[ -f * ]", None),
        ("Bash", "[[ *", None),
        ("Bash", "rm -[rf]*", "* is the only wildcard"),
        ("Bash", "git push <branch>", "placeholder"),
        ("Bash", "git push ...", "placeholder"),
        ("Bash", "git:push", "put spaces between words"),
        ("Bash", "--force", "put * first"),
        ("Bash", "git push \u2013force", "typographic"),
        ("Bash", "git push \uff0a", "full-width"),
        ("Bash", "\uff47it push", "full-width"),
        ("Read", "secrets/\uff0a", "full-width"),
        ("Read", "資料（旧）/**", None),
        ("Read", "`secrets/**`", "needs no quotes"),
        ("Bash", "$ git push", "the shell's prompt"),
        ("Bash", "git push or git reset", "one rule for each"),
        ("Bash", "git push/reset", "one rule for each"),
        ("Bash", "git push origin/main", None),
        ("Bash", "git push.", "full stop"),
        ("Bash", "git add .", None),
        ("Bash", "Git push", "case counts"),
        ("Bash", "Rscript *", None),
        ("Read", ".env,.env.local", "one rule for each"),
        ("Read", "a\\,b", None),
        ("Read", ".*\\.env", "no regular expression"),
        ("Read", "secrets:*", "FOLDER/**"),
        ("Read", "/etc/passwd", "write //"),
        ("Bash", "git\u00a0push", "invisible character"),
        ("Read", "!src/**", "under `deny`"),
        ("Read", "*.{pem,key}", "one rule for each"),
        ("Read", "*.pem, *.key", "one rule for each"),
        ("Read", "../x", ".. resolved"),
        ("Read", "secrets\\**", "separate folders with /"),
        ("Read", "$HOME/.ssh", "not expanded"),
        ("Edit", " ", "empty"),
        ("WebFetch", "domain:example.com", "takes no pattern"),
    ],
)
def test_patterns_that_cannot_be_enforced_are_explained(tool, pattern, why):
    found = problem(tool, pattern)
    assert found is None if why is None else why in found
