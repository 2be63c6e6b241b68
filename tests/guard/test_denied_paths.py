"""The read-only shell hides the paths that an agent may not read."""

import json
import os
import sys

import pytest

from agentgen.runtime.guard import denied_paths, masks, paths, system
from agentgen.runtime.guard.spec import encode_spec
from guard.shells import LINUX_METHODS, as_ordinary_user, confined
from guard.support import Claude, Session, definition, fill, generate, snapshot
from harness.machine import write_tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux's sandbox backends")

SECRET = "hunter2\n"
PATTERNS = ["secrets/**", "*.key", "~/.aws/**"]
READ_COMMANDS = [
    "cat secrets/key",
    "cat secrets/untracked",
    "cat alias/key",
    "cat src/tracked.key",
    "cat build/deep/ignored.key",
    "cat ~/.aws/credentials",
    "cat ../linked/secrets/key",
    "cd secrets && cat key",
    "grep -r hunter .",
    "git grep hunter",
    "tar c secrets src | cat",
    """python3 -c 'print(open("secrets/key").read())'""",
    'ln src/tracked.key "$TMPDIR/link"; cat "$TMPDIR/link"',
    "mv src lib; cat lib/tracked.key",
]


def add_secrets(machine):
    machine.write({"secrets/key": SECRET, "src/tracked.key": SECRET})
    (machine.project / "alias").symlink_to("secrets")
    fill(machine)
    machine.write({"secrets/untracked": SECRET, "build/deep/ignored.key": SECRET})
    write_tree(machine.home, {".aws/credentials": SECRET})
    machine.run("git", "worktree", "add", "../linked", check=True)


def run_with_patterns(machine, command, patterns=PATTERNS, **options):
    return confined(machine, command, spec=encode_spec([str(machine.project)], patterns), **options)


def test_qa_cannot_read_a_denied_path_and_another_agent_can(machine, model, host):
    qa = definition(tools="Read, Bash")
    auditor = definition(extends="qa", deny="Read(secrets/**)", ask="Read(*.key)")
    generate(machine, qa=qa, auditor=auditor)
    add_secrets(machine)
    session = Session(
        model,
        main=[host.agent("auditor", "auditor"), host.agent("qa", "qa")],
        auditor=[host.bash("cat secrets/key src/tracked.key a.txt")],
        qa=[host.bash("cat secrets/key")],
    )
    host.run(machine, "main")
    [result] = session.results("auditor")
    assert "hunter2" not in result and "alpha" in result
    assert "Your shell cannot read the paths" in session.last("auditor").text
    assert "hunter2" in session.results("qa")[0]


def test_claude_rule_on_commands_does_not_match_the_spec(machine, model):
    generate(machine, qa=definition(tools="Read, Bash", deny="Read(*.env)"))
    machine.write({"a.txt": "alpha\n"})
    session = Session(model, qa=[Claude.bash("cat a.txt")])
    rules = "Bash(*.env*),Bash(*project*)"
    Claude.run(machine, "qa", "--agent", "qa", "--disallowedTools", rules)
    assert session.results("qa")[0].strip() == "alpha"


def test_each_read_command_prints_the_secret_without_patterns(machine):
    add_secrets(machine)
    for command in READ_COMMANDS:
        if not command.startswith("ln "):  # The overlay is another file system.
            assert SECRET in run_with_patterns(machine, command, []).stdout, command


@pytest.mark.parametrize("is_ordinary_user", [False, True], ids=["current user", "ordinary user"])
@pytest.mark.parametrize("method", LINUX_METHODS)
def test_denied_paths_are_unreadable_and_other_paths_are_unaffected(
    public_machine, method, is_ordinary_user
):
    machine = public_machine
    add_secrets(machine)
    options = (as_ordinary_user(machine) if is_ordinary_user else {}) | {"method": method}
    before = snapshot(machine.project)
    for command in READ_COMMANDS:
        done = run_with_patterns(machine, command, **options)
        assert done.returncode != system.NOT_RUN and "hunter2" not in done.stdout, command
    command = "git status --short -uno; git diff HEAD --name-only; git -C ../linked status --short"
    if method != "landlock":  # It cannot replace the index; see the next test.
        assert run_with_patterns(machine, command, **options).stdout == " M b.txt\nb.txt\n"
    command = 'cat src/app.py > "$TMPDIR/a" && cp "$TMPDIR/a" build/deep/a && cat "$TMPDIR/a"'
    assert run_with_patterns(machine, command, **options).stdout == "VALUE = 1\n"
    if method == "namespaces":
        assert snapshot(machine.project) == before


def test_under_landlock_git_diff_fails_only_if_a_denied_file_has_a_stale_index_entry(machine):
    add_secrets(machine)
    for name in ("secrets/key", "src/tracked.key"):
        os.utime(machine.project / name, (1, 1))
    done = run_with_patterns(machine, "git diff", method="landlock")
    assert done.returncode == 128 and "hunter2" not in done.stdout
    machine.run("git", "status", check=True)
    done = run_with_patterns(machine, "git diff --name-only", method="landlock")
    assert done.stdout == "b.txt\n"


def test_path_created_or_staged_between_commands_is_hidden(machine):
    add_secrets(machine)
    run_with_patterns(machine, "true")
    machine.write({"src/new.key": SECRET})
    machine.run("git", "add", "src/new.key", "b.txt", check=True)
    done = run_with_patterns(machine, "cat src/new.key; git diff; git status --short -uno")
    assert done.stdout == "M  b.txt\nA  src/new.key\n" and "Permission denied" in done.stderr


def test_command_does_not_run_if_its_paths_cannot_be_hidden(machine):
    machine.write({f"{number}.key": "" for number in range(masks.MAX_MASK_COUNT + 1)})
    for pattern, message in (("*.key", "at most 2000 can be hidden"), ("**", "working directory")):
        done = run_with_patterns(machine, "echo ran", [pattern])
        assert (done.returncode, done.stdout) == (system.NOT_RUN, "") and message in done.stderr


@pytest.mark.parametrize(
    "pattern",
    [
        *("a", "/a", "a/", "a/**", "a/*", "*.key", "**/b/*.key", "a/**/x.key", "*/b", "a/*/x.*"),
        *("link/**", "link/**/*.key", ".env*", "[ab]", "x.ke?", "**/b/**", "é", "missing/**"),
    ],
)
def test_hidden_files_are_those_that_the_file_tools_deny(tmp_path, pattern):
    names = ["a/b/x.key", "a/x.txt", "c/a", "c/b/d/x.key", ".env", "c/.env.local", "c/e\u0301"]
    write_tree(tmp_path, dict.fromkeys(names, ""))
    (tmp_path / "link").symlink_to("c/b")
    root = str(tmp_path.resolve())
    found = denied_paths.find_denied_paths([pattern], root, [root])
    for path in (os.path.join(root, name) for name in names):
        is_hidden = any(f"{path}/".startswith(f"{hidden}/") for hidden in found)
        assert is_hidden == paths.matches(pattern, path, [root], True), path


def test_search_lists_only_the_directories_that_changed(tmp_path, monkeypatch):
    write_tree(tmp_path, {"project/a/x.key": "", "project/b/x.txt": ""})
    root = str(tmp_path.resolve() / "project")
    monkeypatch.setattr(denied_paths, "_TIMESTAMP_RESOLUTION_NS", -(10**9))
    arguments = (["*.key"], root, [root], str(tmp_path / "cache"))
    assert denied_paths.find_denied_paths(*arguments) == [f"{root}/a/x.key"]
    cached_ctime = os.stat(f"{root}/b").st_ctime_ns
    write_tree(tmp_path, {"project/b/y.key": ""})
    while os.stat(f"{root}/b").st_ctime_ns == cached_ctime:
        os.utime(f"{root}/b")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    assert denied_paths.find_denied_paths(*arguments) == [f"{root}/a/x.key", f"{root}/b/y.key"]
    assert listed == [f"{root}/b"]


@pytest.mark.parametrize(
    ("fields", "is_tracked", "expected_codes", "expected_reads"),
    [
        ({"tools": "Read, Bash"}, False, [], ("limited", "guard")),
        ({"tools": "Read, Bash"}, True, ["shell-reads"], ("via shell", "not enforced")),
        ({"tools": "Read, Edit, Bash"}, False, ["shell-reads"], ("via shell", "not enforced")),
        ({"tools": "Read(src/**), Bash"}, False, [], ("via shell", "not enforced")),
        ({"tools": "Read, Edit"}, True, [], ("limited", "guard")),
    ],
)
def test_validate_and_audit_report_what_the_shell_can_read(
    machine, cli, fields, is_tracked, expected_codes, expected_reads
):
    generate(machine, x=definition(deny="Read(secrets/**)", **fields))
    machine.write({"secrets/key": SECRET})
    if is_tracked:
        machine.commit()
    findings = json.loads(cli("validate", "--format", "json")[1])["findings"]
    assert [finding["code"] for finding in findings] == expected_codes
    rows = json.loads(cli("audit", "--json")[1])["agents"]
    cells = [row["abilities"]["reads"] for row in rows]
    assert {(cell["access"], cell["enforced_by"]) for cell in cells} == {expected_reads}
