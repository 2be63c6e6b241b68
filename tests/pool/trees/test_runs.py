"""The same promises from end to end, through `pool run --isolation worktree`."""

import json
from pathlib import Path

import pytest

from agentgen.runtime.guard import confine
from harness.machine import read_tree
from pool.support import (
    DONE,
    ISOLATED,
    Workers,
    bash,
    init,
    pool,
    reasons,
    run_json,
    states,
    task,
    write_tasks,
)
from pool.trees.support import CODE, activate, install


@pytest.mark.parametrize("host", ["claude", "opencode"])
def test_workers_on_a_real_host_run_their_own_code_and_stay_out(machine, model, host):
    init(machine)
    machine.write({"package.json": '{"workspaces": ["core"]}', "core/package.json": "{}"})
    machine.write({"core/index.js": "console.log('old')"})
    venv = machine.project / ".venv"
    install(machine, venv)
    machine.run("npm", "install", "--offline", "--no-audit", check=True)
    machine.write({".git/info/exclude": "node_modules\npackage-lock.json\n"})
    activate(machine, venv)
    machine.env["PYTHONDONTWRITEBYTECODE"] = "1"
    before = read_tree(venv), read_tree(machine.project / "node_modules")

    both = "shop; node -r core -e ''"
    lines = {
        "edit": f"sed -i s/old/new/ src/shop/__init__.py core/index.js; {both}; git clean -xfdq",
        "break": "echo 'def (' > src/shop/broken.py",
        "test": f"{both}; echo slot $AGENTGEN_SLOT; touch by-qa",
        "stray": f"cd {machine.project}; echo stray > a.txt; git rm pyproject.toml",
    }
    said = {}

    def play(name):
        def reply(request, launch):
            if not request.turn:
                return bash(request, lines[name])
            said[name] = request.results[0]
            machine.write({"users.txt": name})  # The user goes on working meanwhile.
            return f"STATUS: PASS\n{DONE}" if name == "test" else DONE

        return reply

    Workers(model, {name: play(name) for name in lines})
    write_tasks(
        machine,
        task("edit", verify=f'test "$({both})" = "new\nnew"'),
        task("break", verify="python -I -c 'import shop.broken'"),
        task("test", "edit", agent="qa"),
        task("stray"),
    )
    options = ("--host", host, "--allow", "Bash", "--retries", "0", "-j", "2")
    _, result = run_json(machine, *ISOLATED, *options)

    assert states(result)["edit"] == states(result)["test"] == ("done", 1), reasons(result)
    assert "new\nnew" in said["edit"] and "new\nnew\nslot " in said["test"]
    assert "SyntaxError" in reasons(result)["break"]
    was_stopped = not (machine.project / "a.txt").exists()
    if was_stopped:
        assert ("Read-only file system" if host == "claude" else "not allowed") in said["stray"]
    else:
        assert "wrote a.txt in your checkout" in reasons(result)["stray"]
    assert was_stopped or host != "claude" or confine.self_test("namespaces")
    changed = machine.run("git", "diff", "--name-only", "main", result["branch"]).stdout
    assert changed.split() == ["core/index.js", "src/shop/__init__.py"]
    assert (read_tree(venv), read_tree(machine.project / "node_modules")) == before


def test_a_doubt_stops_the_run_before_any_worker_until_there_is_a_setup(stand_in):
    site = install(stand_in, stand_in.project / ".venv", "none", origin={"dir_info": {}})
    (site / "pip").mkdir()
    write_tasks(stand_in, task("a", prompt="touch ~/paid"))
    refused = pool(stand_in, "run", *ISOLATED)
    assert refused.returncode == 2 and "--setup '.venv/bin/python -m pip" in refused.stderr
    assert not (stand_in.home / "paid").exists()
    assert run_json(stand_in, *ISOLATED, "--setup", "true")[0] == 0


def test_left_work_fails_its_task_and_is_named(stand_in):
    stand_in.write({".gitignore": "build/\n.env\n", ".worktreeinclude": ".env", "src/a.py": CODE})
    stand_in.commit()
    stand_in.write({".env": "secret"})
    lost = "echo work > b; git add b; git commit -qm b; git checkout -q HEAD^"
    write_tasks(
        stand_in,
        task("commit", prompt=lost),
        task("stash", prompt="echo work > src/a.py; git stash -q"),
        task("hidden", prompt="mkdir src/build; echo work > src/build/plan.py"),
        task("commits there", prompt=f"git -C {stand_in.project} commit -qm x --allow-empty"),
        task(
            "fine",
            prompt="mkdir build; touch c build/a.py; git add -f .env",
            verify="cat .env || sudo",
        ),
    )
    _, result = run_json(stand_in, *ISOLATED, "--retries", "0", "-j", "5")
    assert [state for state, _ in states(result).values()] == ["failed"] * 4 + ["done"]
    assert "ran git commit in your checkout" in reasons(result)["commits there"]
    [commit, stash] = sorted(one for one in result["unmerged"] if "-left-" in one)
    for place in (f"{commit}:b", f"{stash}:src/a.py"):
        assert stand_in.run("git", "show", place).stdout == "work\n"
    [folder] = [one for one in result["unmerged"] if one.endswith("kept/hidden")]
    assert read_tree(Path(folder)) == {"src/build/plan.py": b"work\n"}
    assert "secret" not in stand_in.run("git", "log", "--all", "--patch").stdout


def test_a_clean_of_the_checkout_and_of_the_worktree_destroys_nothing(stand_in):
    stand_in.write({".gitignore": "made\n"})
    stand_in.commit()
    clean = f"git -C {stand_in.project} clean -xffdq"
    write_tasks(
        stand_in,
        task("a", prompt="git clean -xffdq; touch a", verify=f"test -e made && {clean}"),
        task("b", "a", prompt="cp a b"),
    )
    code, result = run_json(stand_in, *ISOLATED, "--setup", "touch made")
    assert code == 0, reasons(result)
    assert json.loads(pool(stand_in, "list", "--json").stdout)[0]["done"] == 2
