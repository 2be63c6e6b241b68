"""What stays writable where there is no private layer."""

import shutil
import subprocess
import sys

import pytest

from agentgen.runtime.guard import sandbox_exec
from guard.shells import LINUX_METHODS, command_line, confined, until
from guard.support import snapshot
from harness.machine import REPO

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux's methods")
each_method = pytest.mark.parametrize("method", ["bubblewrap", "landlock"])
PRIVATE = [".env", "packages/a/.env", "data/users.db", "node_modules/a/index.js", ".venv/lib/a.py"]


@pytest.fixture
def workspace(machine):
    ignored = "node_modules\ndist/\ncoverage\n.env\ndata/\n.venv\nout/\ntarget\ngenerated\n"
    packages = {f"{folder}package.json": "{}" for folder in ("", "packages/a/", "packages/b/")}
    machine.write({"out/tracked": "real"})
    machine.commit()
    machine.write({".gitignore": ignored, **packages})
    machine.commit()
    machine.write(dict.fromkeys(PRIVATE, "real"))
    tags = {".venv/CACHEDIR.TAG": "", ".venv/pyvenv.cfg": "", "generated/CACHEDIR.TAG": ""}
    machine.write({"deep/er/target/old": "", **tags})
    return machine


@each_method
def test_build_output_and_caches_are_writable_at_any_depth(workspace, method):
    folders = ["packages/a/dist", "node_modules/.vite-temp", "deep/er/target", "generated"]
    script = "".join(f"mkdir -p {folder}/x && touch {folder}/x/new\n" for folder in folders)
    workspace.project.with_name("script").write_text(script)
    done = confined(workspace, "sh ../script; cd deep && touch dist/new", method=method)
    assert done.stderr == ""
    assert len(list(workspace.project.rglob("new"))) == len(folders) + 1
    assert not (workspace.project / "packages/b/dist").exists()


@each_method
def test_a_build_can_remove_and_remake_its_folder(workspace, method):
    steps = [
        "mkdir dist && touch dist/old && ! mkdir dist && ! rmdir dist",
        "(cd dist && ls) && rm -r dist && mkdir dist/ && touch dist/old",
        "(cd packages && python3 -c \"import shutil; shutil.rmtree('../dist')\")",
        "mkdir dist dist/x && touch dist/new && ! rmdir packages/b && ! mkdir other",
    ]
    done = confined(workspace, " && ".join(steps), method=method)
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in workspace.project.glob("dist/*")) == ["new", "x"]


@each_method
def test_a_build_left_in_the_background_goes_on(workspace, method):
    job = "until [ -e ../go ]; do sleep 0.02; done; mkdir -p dist/late"
    confined(workspace, f"({job}) >/dev/null 2>&1 &", method=method)
    workspace.project.with_name("go").touch()
    until((workspace.project / "dist/late").exists)
    until(lambda: not (workspace.project / "coverage").exists())


@each_method
def test_other_ignored_files_stay_read_only(workspace, method):
    (workspace.project / "dist").symlink_to("data")
    before = snapshot(workspace.project)
    for path in [*PRIVATE, "out/tracked", "out/new", "dist/users.db", "packages/b/.env"]:
        done = confined(workspace, f"echo qa >{path} || rm {path}", method=method)
        assert done.returncode == 1, path
    assert snapshot(workspace.project) == before


@each_method
def test_pythons_tools_work_the_first_time(machine, method):
    strict = "[tool.pytest.ini_options]\nfilterwarnings = ['error']\n"
    machine.write({"pyproject.toml": strict, "test_a.py": "def test_a():\n    pass\n"})
    before = snapshot(machine.project)
    for tool in ("coverage run -m pytest", "coverage report", "ruff check"):
        done = confined(machine, f"'{sys.executable}' -m {tool}", method=method)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert snapshot(machine.project) == before


@pytest.mark.parametrize("method", LINUX_METHODS)
def test_vitest_works_the_first_time_in_a_package(workspace, method):
    vitest = REPO / ".cache/linters/node_modules/vitest"
    (workspace.project / "node_modules/vitest").symlink_to(vitest.resolve())
    (workspace.bin / "node").symlink_to(shutil.which("node"))
    files = {
        "vitest.config.mts": "export default { test: { globals: true } };",
        "a.test.ts": "test('sum', () => expect(1 + 1).toBe(2));",
    }
    workspace.write({f"packages/a/{name}": text for name, text in files.items()})
    workspace.commit()
    line = "cd packages/a && NO_COLOR=1 node ../../node_modules/vitest/vitest.mjs run"
    done = confined(workspace, line, method=method)
    assert (done.returncode, done.stderr) == (0, "") and "1 passed" in done.stdout
    assert workspace.run("git", "status", "--porcelain").stdout == ""


@pytest.mark.parametrize(
    ("makefile", "code"),
    [
        ("dist:\n\tfalse\n", 2),
        ("dist: ; false\n", 2),
        ("dist:\n\tmkdir -p dist\n\tfalse\n", 2),
        ("NAME = dist\n$(NAME): Makefile\n\tfalse\n", 2),
        (".PHONY: all \\\n dist\ndist:\n\ttouch dist/a\n", 0),
        ("dist/a: | dist\n\ttouch $@\ndist:\n\t@mkdir $@\n", 0),
    ],
)
def test_a_folder_made_beforehand_is_no_finished_target(machine, makefile, code):
    machine.write({"Makefile": makefile, ".gitignore": "dist/\n"})
    assert confined(machine, "make", method="landlock").returncode == code


def test_a_folder_made_for_a_running_command_outlasts_another_command(workspace):
    slow = "touch ../tmp/started; until [ -e ../go ]; do sleep 0.02; done; touch dist/new"
    argv = command_line(workspace, slow, method="landlock")
    with subprocess.Popen(argv, cwd=workspace.project, env=workspace.env) as job:
        try:
            until((workspace.project / "../tmp/started").exists)
            confined(workspace, "true", method="landlock")
        finally:
            workspace.project.with_name("go").touch()
        assert job.wait(timeout=60) == 0


def test_the_profile_for_macos_puts_inner_paths_last():
    rules = ["deny file-write*", "allow file-write*", "deny file-read* file-write*"]
    rules.append("deny file-read-data file-write*")
    profile = "".join(f'({rule} (subpath (param "P{n}")))' for n, rule in enumerate(rules))
    assert sandbox_exec.options_for(["/p"], ["/p/a/dist"], ["/home/me/secret"], ["/p/k"]) == [
        *("-D", "P0=/p", "-D", "P1=/p/a/dist", "-D", "P2=/home/me/secret", "-D", "P3=/p/k"),
        *("-p", f"(version 1)(allow default){profile}"),
    ]
