"""The private layer: what an agent's later commands see of its earlier ones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from guard.shells import as_ordinary_user, command_line, confined, until
from guard.support import (
    fill,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux's methods")
WAIT = "until [ -e ../go ]; do sleep 0.02; done"


def test_ignored_output_is_kept_for_its_owner_alone(public_machine):
    machine = public_machine
    fill(machine)
    options = as_ordinary_user(machine)
    build = (
        "mkdir -p src/build/x && echo 1 >src/build/x/out && chmod 555 src/build/x && touch src/n"
    )
    done = confined(machine, build, **options)
    assert done.stderr.endswith("read-only, so changes to these were discarded: src/n\n")
    done = confined(machine, "cat src/build/x/out; ls src", **options)
    assert (done.stdout, done.stderr) == ("1\napp.py\nbuild\n", "")
    assert confined(machine, "ls src", owner="other", **options).stdout == "app.py\n"
    assert not (machine.project / "src/build").exists()


def test_the_real_projects_later_changes_show(machine):
    fill(machine)
    confined(machine, "echo qa >a.txt; rm -r src")
    confined(machine, "mkdir build; echo qa | tee build/old build/own")
    assert confined(machine, "cat a.txt src/app.py").stdout == "alpha\nVALUE = 1\n"
    machine.write({"a.txt": "fixed\n", "build/old": "rebuilt\n"})
    assert confined(machine, "cat a.txt build/*").stdout == "fixed\nrebuilt\n"


BUILD = "mkdir -p build; cat src/*.py >build/app"
UNSEEN = {
    "an edit": f"echo FIXED >src/app.py; {BUILD}",
    "an edit undone by a copy": (
        f'cp src/app.py "$TMPDIR"; sed -i s/1/FIXED/ src/app.py; {BUILD}; cp "$TMPDIR/app.py" src'
    ),
    "an edit undone with its times": (
        f"cp -p src/app.py saved; echo FIXED >src/app.py; {BUILD}; mv saved src/app.py"
    ),
    "an edit undone in place": f"echo FIXED >src/app.py; {BUILD}; echo 'VALUE = 1' >src/app.py",
    "an edit built elsewhere first": (
        "echo FIXED >src/app.py; cp src/app.py ../o; sleep 0.2; echo 'VALUE = 1' >src/app.py; "
        "sleep 0.1; cp ../o build/app"
    ),
    "an edited copy": 'sed s/1/FIXED/ src/app.py >"$TMPDIR/a.py"; cp "$TMPDIR"/a.py build/app',
    "a deletion": f"rm src/app.py; {BUILD}",
    "a file moved away and back": f"mv src/app.py saved; {BUILD}; mv saved src/app.py",
    "a new file": f"echo FIXED >src/new.py; {BUILD}",
    "a new file of a new type": f"echo FIXED >local.mk; {BUILD}; cat local.mk >>build/app",
    "a new file, removed again": f"echo FIXED >src/new.py; {BUILD}; rm src/new.py",
    "the same in a script": "sh ../script $PPID",
    "a new folder, removed again": (
        f"mkdir extra; echo FIXED >extra/a.py; {BUILD}; cat extra/* >>build/app; rm -r extra"
    ),
    "edited settings": f"echo FIXED >settings.local; {BUILD}; cat settings.local >>build/app",
    "a patched package": "echo FIXED >node_modules/a/a.js; cp node_modules/a/a.js build/app",
}


@pytest.mark.parametrize("change", UNSEEN)
def test_no_later_command_sees_what_was_built_from(machine, change):
    machine.write({"node_modules/a/a.js": "", ".git/info/exclude": "node_modules\n"})
    fill(machine)
    # The script waits until the top folder and src/ are both watched.
    watched = "until [ $(cat /proc/$1/fdinfo/* | grep -c ^inotify) = 2 ]; do sleep 0.02; done"
    script = f"echo FIXED >src/new.py; {watched}; touch src/a.local; {BUILD}; rm src/new.py"
    machine.project.with_name("script").write_text(script)
    confined(machine, "mkdir build; cp src/app.py build/app")
    assert "what this command built is not kept" in confined(machine, UNSEEN[change]).stderr
    assert confined(machine, "cat build/app node_modules/a/a.js").stdout == "VALUE = 1\n"


@pytest.mark.parametrize(
    "beside",
    [
        "echo log >build.log",
        "sh ../script",
        "echo log >$TMPDIR/out.txt; tail $TMPDIR/out.txt >/dev/null",
        "cp package-lock.json ../lock; cp ../lock package-lock.json",
        "python3 -c 'import src.app'",
    ],
)
def test_what_tools_write_beside_a_build_does_not_cost_it(machine, beside):
    machine.write({"package-lock.json": "{}", "a.c": "", "a.mjs": ""})
    fill(machine)
    names = "stXa1b2c conftest.c vite.config.ts.timestamp-1.mjs db-journal src/a.local"
    machine.project.with_name("script").write_text(f"touch {names}; rm {names}")
    confined(machine, f"mkdir build; echo built >build/app; {beside}")
    assert confined(machine, "cat build/app").stdout == "built\n"


def test_a_generator_that_writes_the_same_file_again_does_not_cost_the_build(public_machine):
    machine = public_machine
    fill(machine)
    options = as_ordinary_user(machine)
    build = "echo alpha >a.txt; sleep 0.1; mkdir build; cp a.txt build"
    # On a stalled machine, one write can take long enough to pass for two.
    until(lambda: confined(machine, build, **options).stderr == "")
    assert confined(machine, "cat build/a.txt", **options).stdout == "alpha\n"


def test_a_running_commands_edits_and_build_are_its_own(machine):
    fill(machine)
    slow = f"echo mine >a.txt; mkdir build; cp a.txt build; touch ../started; {WAIT}; cat build/a*"
    options = {"cwd": machine.project, "env": machine.env, "stdout": subprocess.PIPE}
    with subprocess.Popen(command_line(machine, slow), **options) as job:
        try:
            until(machine.project.with_name("started").exists)
            other = confined(machine, "cat a.txt build/*; mkdir -p build; touch build/other")
        finally:
            machine.project.with_name("go").touch()
        assert (other.stdout, job.communicate(timeout=60)[0]) == ("alpha\n", b"mine\n")
    assert confined(machine, "ls build").stdout == "other\n"


def test_a_background_jobs_log_and_build_reach_later_commands(machine):
    fill(machine)
    job = f"echo up; mkdir build; touch build/lock; {WAIT}; rm build/lock; touch build/app"
    assert confined(machine, f"({job}) >job.log 2>&1 &").stderr == ""
    try:
        until(lambda: confined(machine, "cat job.log; ls build").stdout == "up\nlock\n")
    finally:
        machine.project.with_name("go").touch()
    until(lambda: confined(machine, "cat job.log; ls build").stdout == "app\n")


def test_a_background_job_that_edits_later_loses_its_build(machine):
    fill(machine)
    job = f"{WAIT}; echo FIXED >a.txt; cat a.txt >build/app; touch ../done"
    confined(machine, f"mkdir build; cp a.txt build/app; ({job}) >/dev/null 2>&1 &")
    machine.project.with_name("go").touch()
    until(machine.project.with_name("done").exists)
    assert confined(machine, "cat a.txt build/app").stdout == "alpha\n"


def test_a_server_started_from_an_edit_is_ended(machine):
    fill(machine)
    done = confined(machine, "echo FIXED >a.txt; setsid sleep 60 >/dev/null 2>&1 & echo $!")
    assert "background processes were ended" in done.stderr
    assert not Path("/proc", done.stdout.strip()).exists()


def test_removed_output_stays_removed(machine):
    machine.write({"build/real": "", ".gitignore": "build/\n*.o\n"})
    confined(machine, "mkdir obj; touch build/own a.o obj/a.o obj/b.o")
    confined(machine, "rm -r build/real build/own a.o obj; mkdir obj; touch obj/c.o")
    assert confined(machine, "find * -type f").stdout == "obj/c.o\n"


@pytest.mark.parametrize("real", ["src/a.o", "src/b.o"], ids=["rewritten", "new"])
def test_a_real_object_file_replaces_the_agents(machine, real):
    machine.write({".gitignore": "*.o\n", "src/a.o": "old\n"})
    confined(machine, "echo qa | tee src/a.o src/b.o src/c.o")
    machine.write({real: "real\n", "src/main.c": ""})
    assert confined(machine, f"cat {real} src/c.o").stdout == "real\nqa\n"


def test_a_real_clean_takes_the_agents_part_of_that_build_too(machine):
    machine.write({".gitignore": "build/\n", "build/real": ""})
    confined(machine, "touch build/own")
    shutil.rmtree(machine.project / "build")
    assert confined(machine, "ls").stdout == ""


@pytest.mark.parametrize(
    "build", ["rm -r build; mkdir build; echo qa >build/a", "echo qa >build/a; ln build/a build/b"]
)
def test_a_real_build_replaces_the_agents_whole(machine, build):
    fill(machine)
    machine.write({"build/a": "old\n"})
    confined(machine, build)
    assert confined(machine, "cat build/a").stdout == "qa\n"
    machine.write({"build/b": "new\n"})
    assert confined(machine, "cat build/*").stdout == "old\nnew\n"


def test_an_exception_to_an_ignore_rule_is_discarded(machine):
    machine.write({".gitignore": "data/*\n!data/*.py\n"})
    assert confined(machine, "mkdir data; touch data/x.py data/x").stderr.endswith(": data/x.py\n")
    assert confined(machine, "ls data").stdout == "x\n"


def test_a_killed_commands_changes_do_not_reach_the_next(machine):
    fill(machine)
    confined(machine, "echo x >a.txt; touch stray; kill -9 $PPID; sleep 60")
    assert confined(machine, "cat a.txt; test -e stray || echo gone").stdout == "alpha\ngone\n"


def test_tracked_files_in_ignored_folders_and_submodules_are_restored(machine):
    machine.write({"build/tracked": "real\n", "lib/.gitignore": "out/\n", "lib/code": "real\n"})
    for step in ("init -q", "add .", "commit -qm lib"):
        machine.run("git", "-C", "lib", *step.split(), check=True)
    machine.commit()
    fill(machine)
    confined(machine, "echo qa | tee build/tracked lib/code")
    confined(machine, "mkdir lib/out; echo qa | tee build/new lib/out/new")
    shown = confined(machine, "cat build/tracked build/new lib/code lib/out/new").stdout
    assert shown == "real\nqa\nreal\nqa\n"


def test_outside_git_new_files_are_kept_privately(machine):
    shutil.rmtree(machine.project / ".git")
    machine.write({"a": "real\n"})
    confined(machine, "echo qa >a")
    confined(machine, "echo qa >b")
    assert confined(machine, "cat a b").stdout == "real\nqa\n"
    assert os.listdir(machine.project) == ["a"]


def test_a_project_with_a_mount_inside_is_plainly_read_only(machine):
    machine.write({"volume/keep": "", ".gitignore": "build/\n"})
    mount = 'mount -t tmpfs none volume && echo mounted >volume/file && exec "$@"'
    prefix = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mount, "sh")
    done = confined(machine, "cat volume/file; touch a volume/b build/c", prefix=prefix)
    assert done.stdout == "mounted\n" and (machine.project / "build/c").exists()
    assert done.stderr.count("Read-only file system") == 2 and "private layer" in done.stderr


def test_a_cache_folder_on_an_overlay_means_no_layer_and_says_so(machine):
    machine.write({".gitignore": "build/\n"})
    mount = (
        "cd; mkdir .cache l u w; mount -t overlay -o lowerdir=l,upperdir=u,workdir=w o .cache"
        ' && cd "$OLDPWD" && exec "$@"'
    )
    prefix = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mount, "sh")
    done = confined(machine, "touch a build/a", prefix=prefix)
    assert "cannot take a private layer" in done.stderr
    assert list(machine.project.rglob("a")) == [machine.project / "build/a"]
    show = "from agentgen.runtime.guard.confine import left_open; print(left_open('namespaces'))"
    assert "ignored build output" in machine.run(*prefix, sys.executable, "-c", show).stdout


def test_layers_are_stored_outside_the_project_and_old_ones_are_removed(machine):
    fill(machine)
    inside = {"XDG_CACHE_HOME": str(machine.project / "build")}
    store = Path(machine.env["TMPDIR"], f"agentgen-layers-{os.getuid()}")
    confined(machine, "touch a.local", owner="old", env=inside)
    [old] = store.iterdir()
    os.utime(old, (0, 0))
    confined(machine, "touch a.local", owner="new", env=inside)
    assert [path.name.partition("-")[0] for path in store.iterdir()] == ["new"]

    store.rename(machine.home / "moved")  # A layer may still be tidying up in it.
    store.symlink_to(machine.home)
    assert "discarded: made" in confined(machine, "touch made", env=inside).stderr  # Uses /tmp.
    assert not list(machine.home.glob("qa-*"))
