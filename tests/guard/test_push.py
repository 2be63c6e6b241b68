"""A read-only shell cannot change a remote repository. Every remote is on disk or on loopback."""

import socket
import subprocess
import sys

import pytest

from agentgen.runtime.guard.decision import decide
from guard.shells import LINUX_METHODS, as_ordinary_user, confined
from guard.support import Session, definition, fill, generate, policy
from harness.machine import write_tree
from harness.screen import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux's sandbox backends")

DELETE = "push origin --delete release"
# Each deletes the branch `release` from the remote at $URL, unless it is sandboxed.
PUSH_SCRIPTS = [
    f"git {DELETE}",
    "git push --no-verify origin :release",
    'git push "$URL" :release',
    "git -c alias.publish=push publish origin :release",
    f"GIT_CONFIG_COUNT=0 git {DELETE}",
    f"""python3 -c 'import os; exit(os.system("/usr/bin/git {DELETE}") > 0)'""",
    f'cd "$(mktemp -d)" && git clone -q "$URL" . && git {DELETE}',
    f'cp -r . "$TMPDIR/copy" && cd "$TMPDIR/copy" && git {DELETE}',
]
TEST_SUITE_SCRIPT = """
cd "$(mktemp -d)" && git init -q --bare remote.git && git clone -q remote.git work && cd work &&
git commit -q --allow-empty -m test &&
git push -q origin HEAD:a && git push -q ../remote.git HEAD:b &&
git push -q "file://$PWD/../remote.git" HEAD:c && git -C ../remote.git branch
"""


def add_remote(machine):
    """Create a bare `origin` with the branch `release`, and return its path."""
    fill(machine)
    remote = machine.home / "remotes/origin.git"
    machine.run("git", "branch", "release", check=True)
    machine.run("git", "clone", "--bare", ".", remote, check=True)
    machine.run("git", "remote", "add", "origin", remote, check=True)
    return remote


def has_release_branch(remote):
    return "refs/heads/release" in (remote / "packed-refs").read_text()


@pytest.fixture(params=["disk", "loopback"])
def remote(request, machine):
    """The path of the project's `origin`. The machine's $URL is its URL."""
    path = add_remote(machine)
    machine.env["URL"] = str(path)
    if request.param == "disk":
        yield path
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    machine.env["URL"] = url = f"git://127.0.0.1:{port}/origin.git"
    machine.run("git", "remote", "set-url", "origin", url, check=True)
    program = machine.run("git", "--exec-path").stdout.strip() + "/git-daemon"
    options = ["--listen=127.0.0.1", f"--port={port}", "--export-all", "--enable=receive-pack"]
    with subprocess.Popen(
        [program, *options, f"--base-path={path.parent}"], env=machine.env
    ) as git:
        try:
            wait_until(lambda: machine.run("git", "ls-remote").returncode == 0)
            yield path
        finally:
            git.terminate()


def test_qa_is_denied_a_push_and_a_builder_is_not(machine, model, host):
    generate(machine, qa=definition(tools="Read, Bash"), builder=definition(tools="all"))
    machine.write({"release.sh": f"git {DELETE}\n"})
    remote = add_remote(machine)
    session = Session(
        model,
        main=[host.agent("qa", "qa"), host.agent("builder", "build")],
        qa=list(map(host.bash, [f"git {DELETE}", "sh release.sh", "git ls-remote origin"])),
        build=[host.bash("git push origin main:by-builder")],
    )
    host.run(machine, "main")
    typed_result, script_result, listing = session.results("qa")
    assert has_release_branch(remote) and "refs/heads/release" in listing
    assert f"`git {DELETE}` changes a remote repository" in typed_result
    assert "agentgen: a read-only shell cannot push" in script_result
    assert (remote / "refs/heads/by-builder").exists()


def test_each_push_script_deletes_the_branch_without_the_sandbox(machine, remote):
    for script in PUSH_SCRIPTS:
        machine.run("bash", "-c", script, check=True)
        assert not has_release_branch(remote), script
        machine.run("sh", "-c", "git branch release main; git pack-refs --all", cwd=remote)


@pytest.mark.parametrize("method", LINUX_METHODS)
def test_scripts_cannot_push_and_can_fetch(machine, remote, method):
    for script in PUSH_SCRIPTS:
        done = confined(machine, script, method=method)
        assert has_release_branch(remote) and done.returncode in (1, 128), script
    fetch = (
        'git ls-remote && cd "$(mktemp -d)" && git clone -q "$URL" . && git fetch -q && ls a.txt'
    )
    assert confined(machine, fetch, method=method).stdout.endswith("refs/heads/release\na.txt\n")
    assert confined(machine, TEST_SUITE_SCRIPT, method=method).stdout.split() == ["a", "b", "c"]


def test_users_own_push_configuration_does_not_reenable_a_push(machine, remote):
    url = machine.env["URL"]
    machine.run("git", "config", "--global", f"url.{url[:-4]}.pushInsteadOf", url[:-4], check=True)
    confined(machine, f'cd "$(mktemp -d)" && git clone -q "$URL" . && git {DELETE}')
    machine.run("git", "remote", "set-url", "--push", "origin", url, check=True)
    assert "cannot push" in confined(machine, f"git {DELETE}").stderr
    assert has_release_branch(remote)


def test_push_to_a_network_url_that_is_not_a_configured_remote_fails(machine, remote):
    machine.run("git", "remote", "remove", "origin", check=True)
    confined(machine, 'cd "$(mktemp -d)" && git init -q && git push "$URL" :release')
    assert has_release_branch(remote) == machine.env["URL"].startswith("git://")


def test_submodule_cannot_push(machine, remote):
    add = ("git", "-c", "protocol.file.allow=always", "submodule", "add", machine.env["URL"], "sub")
    machine.run(*add, check=True)
    done = confined(machine, f"git submodule foreach git {DELETE}")
    assert "agentgen: a read-only shell cannot push" in done.stderr and has_release_branch(remote)


@pytest.mark.parametrize("method", LINUX_METHODS)
def test_remote_on_disk_is_read_only_for_an_ordinary_user(public_machine, method):
    machine = public_machine
    remote = add_remote(machine)
    write_tree(machine.home, {".cache/keep": ""})
    options = as_ordinary_user(machine) | {"method": method}
    for script in (f"git {DELETE}", f"env -i git {DELETE}", f"git -C {remote} branch -D release"):
        assert confined(machine, script, **options).returncode in (1, 128), script
        assert has_release_branch(remote), script
    assert confined(machine, TEST_SUITE_SCRIPT, **options).stdout.split() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("line", "expected_action"),
    [
        ("git -C ../x --no-pager push -f", "deny"),
        ('make test && env -i /usr/bin/git push origin "$BRANCH"', "deny"),
        ("sudo sh -c 'git push'", "deny"),
        ('git -C "$ROOT" push', "deny"),
        ("git send-pack url :release", "deny"),
        ("git lfs push origin main", "deny"),
        ("git subtree push -P lib origin main", "deny"),
        ("git stash push", "allow"),
        ("git log --grep push", "allow"),
        ("pytest -k push $OPTIONS && $GIT $VERB", "allow"),
        ("grep -r 'git push' . | sh", "allow"),
        ("ls !(push)", "allow"),
    ],
)
def test_guard_denies_a_typed_push_only_to_a_read_only_shell(line, expected_action):
    actions = [
        decide(policy(tools="Bash", shell=shell), "Bash", [line], "/project", True).action
        for shell in ("read-only", "writable")
    ]
    assert actions == [expected_action, "allow"]


@pytest.mark.parametrize(("shell", "warning_count"), [("read-only", 1), ("writable", 0)])
def test_validate_warns_of_a_push_granted_to_a_read_only_shell(machine, cli, shell, warning_count):
    machine.write({"agents/base-x.md": definition(tools="Bash(git push origin *)", shell=shell)})
    assert cli("validate")[1].count("a read-only shell cannot push") == warning_count
