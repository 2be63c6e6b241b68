"""The read-only shell itself: with each method, and as a user without privileges."""

import os
import shutil
import sys

import pytest

from agentgen.runtime.guard import confine, system
from guard.shells import LINUX_METHODS, as_ordinary_user, confined
from guard.support import (
    WRITES,
    Session,
    definition,
    fill,
    generate,
    no_confinement,
    no_namespaces,
    snapshot,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux's methods")
each_method = pytest.mark.parametrize("method", LINUX_METHODS)
# They change only a mode or a time, which Landlock does not guard.
METADATA = ["touch a.txt", "chmod +x a.txt", "chmod 700 src"]


def test_each_listed_write_changes_an_unconfined_project(machine):
    fill(machine)
    for number, command in enumerate(WRITES):
        copy = shutil.copytree(machine.project, machine.project.with_name(str(number)))
        before = snapshot(copy)
        machine.run("bash", "-c", command, cwd=copy, check=True)
        assert snapshot(copy) != before, command


@each_method
def test_an_ordinary_user_cannot_write_and_can_still_work(public_machine, method):
    machine = public_machine
    fill(machine)
    options = as_ordinary_user(machine) | {"method": method}
    before = snapshot(machine.project)
    for command in WRITES:
        if method != "landlock" or command not in METADATA:
            assert confined(machine, command, **options).returncode != system.NOT_RUN, command
            assert snapshot(machine.project) == before, command
    done = confined(machine, "id -u; git status --short; touch ~/cache; ls src", **options)
    assert done.stdout == f"{os.geteuid() or 65534}\n M b.txt\napp.py\n"
    assert (machine.home / "cache").exists()


@each_method
def test_a_method_leaves_open_just_what_it_says(machine, method):
    machine.write({"build/a": "old"})
    machine.write({".gitignore": "build/\n", "a.txt": "alpha"})
    cut = """python3 -c 'import os; os.truncate("a.txt", 0)'"""
    confined(machine, f"printf new >build/a; chmod 777 a.txt; {cut}", method=method)
    happened = {
        "ignored build output": machine.read("build/a") == "new",
        "mode": (machine.project / "a.txt").stat().st_mode & 0o777 == 0o777,
        "truncate": machine.read("a.txt") == "",
    }
    said = " ".join(confine.left_open(method, str(machine.project)))
    assert happened == {what: what in said for what in happened}


@each_method
def test_commands_behave_as_in_any_shell(machine, method):
    done = confined(machine, "cat; yes | head -n 1; exit 3", stdin="in\n", method=method)
    assert (done.stdout, done.stderr, done.returncode) == ("in\ny\n", "", 3)
    assert confined(machine, "kill -TERM $$", method=method).returncode == 143


@each_method
def test_a_link_beside_the_project_does_not_lead_into_it(machine, method):
    machine.write({"a.txt": "alpha"})
    machine.project.with_name("link").symlink_to(machine.project)
    confined(machine, "echo x >../link/a.txt", method=method)
    assert machine.read("a.txt") == "alpha"


def test_under_landlock_a_project_in_the_temporary_folder_still_has_one(machine):
    env = {"TMPDIR": str(machine.project.parent)}
    done = confined(machine, "mktemp && zsh -c 'cat <<<here'", method="landlock", env=env)
    assert (done.stderr, done.stdout.splitlines()[1]) == ("", "here")


@each_method
def test_git_reads_objects_of_git_lfs_that_exist_only_here(machine, method):
    machine.write({"logo.png": "one"})
    machine.run("sh", "-c", "git lfs install --local && git lfs track '*.png'", check=True)
    machine.commit()
    machine.write({"logo.png": "two"})
    reads = "git status --short && git archive HEAD | tar xO logo.png && git diff --stat"
    done = confined(machine, reads, method=method)
    assert done.stdout.startswith(" M logo.png\none logo.png |"), done.stderr


def test_an_empty_git_folder_above_the_project_is_no_repository(machine):
    shutil.rmtree(machine.project / ".git")
    machine.project.with_name(".git").mkdir()
    confined(machine, "touch inside ../outside")
    assert machine.project.with_name("outside").exists() and not os.listdir(machine.project)


def test_qa_works_under_landlock_on_the_real_hosts(machine, model, host, monkeypatch):
    generate(machine, qa=definition(tools="Read, Bash", opencode={"mode": "all"}))
    fill(machine)
    machine.env["TMPDIR"] = str(machine.project.parent)  # As for a project in /tmp.
    run = machine.run
    monkeypatch.setattr(machine, "run", lambda *a, **k: run(*no_namespaces(), *a, **k))
    writes = ["echo x >a.txt", "git commit -am x", "rm settings.local"]
    work = [
        "mkdir -p build && cp a.txt build && echo built",
        "cd src",
        "cat build/* ../build/*",
    ]
    session = Session(model, qa=list(map(host.bash, writes + work)))
    host.run(machine, "qa", "--agent", "qa", *(["--auto"] if host.name == "opencode" else []))
    *refused, built, _, shown = session.results("qa")
    assert ["Permission denied" in result for result in refused] == [True] * 3
    assert built.startswith("built") and "alpha" in shown
    assert machine.read("a.txt") == "alpha\n" and machine.read("settings.local") == "mine\n"
    assert "changes to a file's mode, owner, times or attributes" in session.last("qa").text


def test_an_ordinary_user_is_told_where_the_shell_misreports_the_machine(public_machine):
    machine = public_machine
    options = as_ordinary_user(machine)
    assert confined(machine, "stat -c %u /", **options).stdout == "65534\n"
    show = (
        f"import sys; sys.path.append('{options['main'].parents[1]}')\n"
        "from runtime.guard import notice, policy\n"
        "grants = policy.Grants((policy.Rule('Bash'),), (), (), 'read-only')\n"
        "print(notice.notice(policy.Policy('qa', grants, '.agentgen', '.'), 'namespaces'))"
    )
    said = machine.run(*options.get("prefix", ()), "python3", "-c", show, check=True).stdout
    assert "lsof" in said and "appear to belong to nobody" in said


def test_the_self_test_rejects_a_method_that_lets_writes_through(machine, monkeypatch):
    (machine.bin / "bwrap").unlink()
    (machine.bin / "bwrap").write_text(
        '#!/bin/sh\nuntil [ "$1" = -- ]; do shift; done; shift; "$@"'
    )
    (machine.bin / "bwrap").chmod(0o755)
    assert confine.self_test("bubblewrap") is None
    monkeypatch.setenv("PATH", machine.env["PATH"])
    assert confine.self_test("bubblewrap") == "a write got through"


def test_the_self_test_waits_for_what_outlives_its_command(machine, monkeypatch):
    """Otherwise it would remove its scratch folder while the supervisor still tidies up there."""
    late = machine.home / "late"
    (machine.bin / "bwrap").unlink()
    (machine.bin / "bwrap").write_text(f'#!/bin/sh\n(sleep 0.3; touch "{late}") >&- 2>&- &')
    (machine.bin / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", machine.env["PATH"])
    assert confine.self_test("bubblewrap") and late.exists()


def test_the_probe_says_why_nothing_works_and_no_command_runs(machine):
    show = "from agentgen.runtime.guard.confine import probe; print(*vars(probe()).values())"
    assert machine.run(sys.executable, "-c", show).stdout.split() == ["namespaces"]
    done = confined(machine, "touch ../ran", prefix=no_confinement(machine))
    assert done.returncode == system.NOT_RUN and "the command was not run" in done.stderr
    assert not machine.project.with_name("ran").exists()
    show_method = "from agentgen.runtime.guard.confine import method; print(method())"
    assert (
        machine.run(*no_confinement(machine), sys.executable, "-c", show_method).stdout == "None\n"
    )
    said = machine.run(*no_confinement(machine), sys.executable, "-c", show).stdout
    assert said.startswith("None namespaces: unshare: ") and "; bubblewrap: " in said
    assert "; landlock: this kernel" in said and "allow unprivileged user namespaces" in said
    assert machine.run(*no_namespaces(), sys.executable, "-c", show_method).stdout == "landlock\n"
