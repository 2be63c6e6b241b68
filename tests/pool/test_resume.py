"""Resuming: edits to the task file, a second run of one file, ticks, and the runs of 0.1.0."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest

from pool.support import (
    add_player,
    git,
    pool,
    run_json,
    start_pool,
    states,
    status,
    task,
    until,
    write_tasks,
)


def turns(machine):
    return Counter(path.name.split("-")[1] for path in machine.home.glob("told-*"))


@pytest.mark.parametrize("isolation", ["none", "worktree"])
def test_resume_takes_up_edits_to_unfinished_and_new_tasks(machine, isolation):
    machine.commit()
    add_player(machine, 'touch "$id.txt"')
    tasks = [task("done"), task("typo", verify="tset -e typo.txt"), task("after", "typo")]
    tasks += [task("vague", verify="false"), task("dropped", "vague"), task("fine"), task("ok")]
    write_tasks(machine, *tasks)
    assert run_json(machine, "tasks.json", "--retries", "0", "--isolation", isolation)[0] == 1

    tasks[0] = task("done", prompt="again")
    tasks[1] = task("typo", verify="test -e typo.txt")
    tasks[3:5] = [task("vague", prompt="clearer"), task("new", "done")]
    write_tasks(machine, *tasks)
    done = pool(machine, "resume")
    assert done.returncode == 0
    assert done.stdout.splitlines()[2:7] == [
        "done is done, so its edit is not taken up.",
        "typo has a new verify.",
        "vague has a new prompt, verify.",
        "new is new.",
        "dropped is no longer in the file, and is left out.",
    ]
    once = dict.fromkeys(("done", "typo", "after", "new", "fine", "ok"), 1)
    assert turns(machine) == {**once, "vague": 2}
    assert (machine.home / "told-vague-2").read_text().startswith("<<vague>> clearer")
    assert "has a new" not in pool(machine, "resume").stdout


def test_a_mended_check_judges_the_same_work_and_pays_no_worker(machine):
    machine.commit()
    add_player(machine, 'touch "$id.txt"')
    write_tasks(machine, task("a"), task("b", "a"), task("own", verify="false"))
    options = ("--retries", "0", "--check", "ture", "--no-baseline-check")
    run_json(machine, "tasks.json", "--isolation", "worktree", *options)
    done = pool(machine, "resume", "--check", "true")
    assert "a failed the earlier check, and is tried again.\n" in done.stdout
    assert ("2 done, 1 failed" in done.stdout, turns(machine)) == (True, {"a": 1, "b": 1, "own": 1})


def test_resume_refuses_a_broken_file_and_goes_on_without_a_missing_one(stand_in):
    write_tasks(stand_in, task("a"), task("b", "a"))
    run_json(stand_in, "tasks.json", "--max-cost", "0.1")
    write_tasks(stand_in, task("a"), task("b", "nosuch"))
    done = pool(stand_in, "resume", "--max-cost", "9")
    assert (done.returncode, "unknown-dependency" in done.stderr) == (2, True)
    (stand_in.project / "tasks.json").unlink()
    done = pool(stand_in, "resume", "--max-cost", "9")
    assert (done.returncode, "tasks.json is gone" in done.stdout) == (0, True)


def test_an_option_beats_the_file_which_beats_the_project_and_resume_takes_up_settings(stand_in):
    def checked(*args):
        stand_in.agentgen("pool", *args, check=True)
        return stand_in.read("by").strip()

    stand_in.write({"agentgen.toml": '[pool]\ncheck = "echo project > by"\n'})
    write_tasks(stand_in, task("a"))
    assert checked("run", "tasks.json") == "project"
    stand_in.write({"tasks.json": json.dumps({"check": "echo file > by", "tasks": [task("a")]})})
    assert checked("resume") == "file"
    assert checked("run", "tasks.json", "--check", "echo option > by") == "option"
    assert checked("resume") == "option"


def test_the_projects_allow_rules_add_to_the_options_but_cannot_switch_checks_off(stand_in):
    stand_in.write({"agentgen.toml": '[pool]\nallow = ["Bash(make *)"]\n'})
    write_tasks(stand_in, task("a", prompt='echo "$@" > argv'))
    stand_in.agentgen("pool", "run", "tasks.json", "--allow", "Bash(go *)", check=True)
    assert "Bash(make *)" in stand_in.read("argv") and "Bash(go *)" in stand_in.read("argv")
    stand_in.write({"agentgen.toml": '[pool]\npermission_mode = "bypassPermissions"\n'})
    done = stand_in.agentgen("pool", "run", "tasks.json")
    assert (done.returncode, "must keep the permission checks on" in done.stderr) == (2, True)


def test_a_file_whose_run_is_live_or_was_cut_short_needs_again(stand_in):
    write_tasks(stand_in, task("a", prompt="touch began; until [ -e go ]; do sleep 0.02; done"))
    running = start_pool(stand_in, "run", "tasks.json")
    until((stand_in.project / "began").exists)
    run = status(stand_in)["run"]
    assert f"{run}, which is still going" in pool(stand_in, "run", "./tasks.json").stderr
    running.terminate()
    running.communicate(timeout=60)
    done = pool(stand_in, "run", "tasks.json")
    assert (done.returncode, "was cut short" in done.stderr) == (2, True)
    assert f"resume {run}`" in done.stderr and "--again" in done.stderr
    (stand_in.project / "go").touch()
    assert pool(stand_in, "run", "tasks.json", "--again").returncode == 0
    assert pool(stand_in, "run", "tasks.json").returncode == 0


PLAN = b"# Plan\r\n\r\n- [ ] T001 Add a parser  \r\n- [ ] T002 Add a printer\r\n"


def test_a_plan_that_was_carried_out_is_not_run_again_and_tick_marks_only_what_is_done(machine):
    add_player(machine, 'sleep 0.05; touch $id; [ $id = T001 -o -e "$HOME/go" ] || status=BLOCKED')
    machine.write({"plan.md": PLAN})
    assert pool(machine, "run", "plan.md", "--retries", "0").returncode == 1
    assert "has carried out items" in pool(machine, "run", "plan.md").stderr
    assert (machine.project / "plan.md").read_bytes() == PLAN
    pool(machine, "resume", "--tick")
    assert (machine.project / "plan.md").read_bytes() == PLAN.replace(b"[ ]", b"[x]", 1)
    (machine.home / "go").touch()
    done = pool(machine, "resume", "--retry-failed")
    assert (done.returncode, "has a new" in done.stdout) == (0, False)
    assert (machine.project / "plan.md").read_bytes() == PLAN.replace(b"[ ]", b"[x]")
    assert turns(machine) == {"T001": 1, "T002": 2}


def test_an_item_with_no_id_is_known_by_its_title_when_another_is_put_above_it(machine):
    add_player(machine, 'sleep 0.05; touch $id; head -1 "$told" >> "$HOME/asked"')
    items = "- [ ] Add a parser\n- [ ] Add a printer\n"
    machine.write({"plan.md": items})
    pool(machine, "run", "plan.md", "--max-cost", "0.1")
    machine.write({"plan.md": f"- [ ] Add a lexer\n{items}"})
    done = pool(machine, "resume", "--max-cost", "9", "--tick")
    assert (done.returncode, "has a new" in done.stdout) == (0, False)
    asked = sorted((machine.home / "asked").read_text().splitlines())
    assert asked == ["Add a lexer", "Add a parser", "Add a printer"]
    assert machine.read("plan.md").count("[x]") == 3


def test_a_half_done_run_of_0_1_0_resumes(stand_in):
    """It was killed with one task in `verify`, one worker ended and two at work."""
    stored = json.loads(Path(__file__).with_name("run-0.1.0.json").read_text())
    stand_in.run("git", "fast-import", "--quiet", stdin=stored["history"], check=True)
    git(stand_in, "reset", "--quiet", "--hard")
    for folder, commit in stored["worktrees"].items():
        git(stand_in, "worktree", "add", "--detach", folder, commit)
    here = str(stand_in.project)
    stand_in.write(
        {name: text.replace("@PROJECT@", here) for name, text in stored["files"].items()}
    )
    before = status(stand_in)
    assert (before["state"], before["done"], before["failed"], before["cost"]) == (
        "stopped",
        2,
        1,
        1,
    )

    (stand_in.home / "go").touch()
    code, result = run_json(stand_in, "--retry-failed", command="resume")
    assert (code, {state for state, _ in states(result).values()}) == (0, {"done"})
    launched = sorted((stand_in.home / "log").read_text().split())
    assert launched == ["failed", "plain-working", "waiting", "working"]
    names = git(stand_in, "ls-tree", "--name-only", result["branch"]).replace(".txt", "").split()
    assert names == ["answered", "failed", "merged", "shared", "verifying", "waiting", "working"]
    assert git(stand_in, "show", f"{result['branch']}:working.txt") == "step\nstep\n"
    assert len(git(stand_in, "worktree", "list").splitlines()) == 1
    assert states(status(stand_in)) == states(result)


WITHOUT_FCNTL = """
import sys
sys.modules.update(fcntl=None, termios=None, pwd=None, grp=None, resource=None)
from agentgen.cli.entry import main
main()
"""


def test_on_windows_the_pool_names_wsl_while_help_and_validate_work(machine):
    def run(*args):
        done = machine.run(sys.executable, "-c", WITHOUT_FCNTL, *args)
        return done.returncode, done.stdout + done.stderr

    write_tasks(machine, task("a"))
    refusal = "agentgen: the pool needs Linux or macOS; on Windows, run it in WSL\n"
    assert run("pool", "run", "tasks.json") == run("pool", "status") == (2, refusal)
    code, said = run("pool", "run", "--help")
    assert (code, "tasks at once (default 5)" in said) == (0, True)
    assert run("pool", "--help")[0] == run("validate", "tasks.json")[0] == 0
