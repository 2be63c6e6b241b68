"""Whole runs with real processes and a stand-in host: signals, stopping, crashes."""

import json
import os
import pty
import random
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from agentgen.runtime.pool import commands
from harness.machine import AGENTGEN
from pool.support import (
    KILLS,
    MAIN,
    init,
    is_running,
    kill_in_mid_run,
    lines,
    pool,
    reasons,
    run_json,
    start_pool,
    states,
    status,
    task,
    until,
    write_tasks,
)

LOG = 'echo "$id" >> log;'
FAIL = 'reply="POOL_RESULT: failed: no";'
SIGNAL = f"python3 -I -S {MAIN} pool signal"


def hold(gate="go"):
    return f"{LOG} until [ -e {gate} ]; do sleep 0.02; done;"


def open_gate(machine, gate="go"):
    (machine.project / gate).touch()


def folder(machine):
    return Path(status(machine)["folder"])


def signal_files(path):
    return sorted(one.name for one in path.iterdir() if one.suffix in SUFFIXES)


SUFFIXES = (".running", ".done", ".failed")


def test_a_run_reports_and_cleans_up_without_init(stand_in):
    write_tasks(stand_in, task("a"), task("b", "a", prompt=FAIL), task("c", "b"))
    done = stand_in.agentgen("pool", "run", "tasks.json")
    run = folder(stand_in)
    assert done.returncode == 1
    assert "[1/3] retry   b: no\n[1/3] start   b (attempt 2)\n" in done.stdout
    assert "[3/3] failed  b: no; skipping c\n" in done.stdout
    assert "█" in done.stdout and "░" in done.stdout
    assert "finished: 3 total, 1 done, 1 failed, 1 skipped (" in done.stdout
    assert done.stdout.endswith(
        "$0.75)\nLook at a: it changed nothing\nFailed b: no\nSkipped: c\n"
        f"Answers: .git/agentgen/runs/{run.name}/answers/\n"
        f"To try the failed and skipped again: agentgen pool resume {run.name} --retry-failed\n"
    )
    assert (signal_files(run), (run / "answers/a.md").read_text()) == ([], "answer\n")
    assert stand_in.run("git", "status", "--porcelain").stdout == "?? tasks.json\n"


def test_options_beat_project_defaults_with_and_without_agentgen(stand_in):
    stand_in.write({"agentgen.toml": '[pool]\nretries = 3\nsignal_dir = "my runs"\n'})
    init(stand_in)
    write_tasks(stand_in, task("a", prompt=FAIL))
    copied = ("python3", "-I", "-S", stand_in.launcher, "pool")
    for program in ((AGENTGEN, "pool"), copied):
        for options, attempts in (((), 4), (("--retries", "0"), 1)):
            result = json.loads(
                stand_in.run(*program, "run", "tasks.json", "--json", *options).stdout
            )
            assert states(result) == {"a": ("failed", attempts)}
            assert Path(result["folder"]).parent == stand_in.project / "my runs"
            assert status(stand_in)["run"] == result["run"]


def test_a_fan_out_fills_every_slot_and_signals_follow_it(stand_in):
    names = ["a/b", "with space", "한글", "..", "$(touch pwned)", "가" * 150]
    write_tasks(stand_in, task("root"), *(task(name, "root", prompt=hold()) for name in names))
    running = start_pool(stand_in, "run", "tasks.json", "--pool-size", "6")
    until(lambda: len(lines(stand_in, "log")) == 6)
    watcher = start_pool(stand_in, "watch")
    assert watcher.stdout.readline() == "DONE:root\n"
    found = signal_files(folder(stand_in))
    assert {"root.done", "a%2Fb.running", "with space.running", "한글.running"} < set(found)
    assert (len(found), status(stand_in)["state"]) == (7, "running")
    open_gate(stand_in)
    assert {f"DONE:{name}" for name in names} < set(watcher.communicate()[0].splitlines())
    running.communicate()
    assert (running.returncode, watcher.returncode) == (0, 0)
    assert not (stand_in.project / "pwned").exists()


def test_a_signal_from_anyone_counts(stand_in):
    tasks = [task(name, prompt=hold(), retries=0) for name in ("moved", "told", "written")]
    write_tasks(stand_in, *tasks, task("early", "moved", prompt=LOG))
    running = start_pool(stand_in, "run", "tasks.json")
    until(lambda: len(lines(stand_in, "log")) == 3)
    run = folder(stand_in)
    pool(stand_in, "signal", "early", "done", "by hand", check=True)
    (run / "moved.running").rename(run / "moved.done")
    (run / "written.failed").write_text("out of disk\n")
    pool(stand_in, "signal", "told", "failed", "can't $(touch pwned) \x1b[2J", check=True)
    watched = pool(stand_in, "watch").stdout.splitlines()
    running.communicate()
    assert sorted(watched) == [
        "DONE:early",
        "DONE:moved",
        r"FAILED:told can't $(touch pwned) \x1b[2J",
        "FAILED:written out of disk",
    ]
    assert "early" not in lines(stand_in, "log")
    assert (run / "answers/early.md").read_text() == "by hand\n"
    assert not (stand_in.project / "pwned").exists()
    assert 'no task "tolt"; did you mean "told"?' in pool(stand_in, "signal", "tolt", "done").stderr


def test_a_late_signal_from_attempt_1_does_not_finish_attempt_2(stand_in):
    prompt = f"if [ -e log ]; then {SIGNAL} a done --attempt 1; else {LOG} fi; {FAIL}"
    write_tasks(stand_in, task("a", prompt=prompt))
    assert states(run_json(stand_in, "tasks.json")[1]) == {"a": ("failed", 2)}


def test_a_workers_own_signal_stands_in_for_its_result_line(stand_in):
    write_tasks(stand_in, task("a", prompt=f"{SIGNAL} a done; reply=plain"))
    assert states(run_json(stand_in, "tasks.json")[1]) == {"a": ("done", 1)}


def test_two_pools_in_one_signal_folder_do_not_touch_each_other(stand_in):
    stand_in.write({"my/keep.done": "mine", "my signals/keep.done": "mine"})
    write_tasks(stand_in, task("a", prompt=hold()))
    write_tasks(stand_in, task("a", prompt=FAIL), name="other.json")
    first = start_pool(stand_in, "run", "tasks.json", "--signal-dir", "my signals")
    until(lambda: lines(stand_in, "log"))
    held = folder(stand_in)
    assert run_json(stand_in, "other.json", "--signal-dir", "my signals")[1]["failed"] == 1
    assert signal_files(held) == ["a.running"]
    assert "is still going" in pool(stand_in, "resume", held.name).stderr
    open_gate(stand_in)
    first.communicate()
    assert first.returncode == 0
    assert stand_in.read("my/keep.done") == stand_in.read("my signals/keep.done") == "mine"
    assert held.name not in stand_in.run("git", "status", "--porcelain", "-uall").stdout


STUBBORN = (
    "trap '' TERM; (setsid sleep 300 >/dev/null 2>&1 & echo $! >> pids); "
    "setsid sleep 300 & echo $! >> pids; echo $$ >> pids; wait"
)


@pytest.mark.parametrize("how", ["cancel", "sigterm", "removed"])
def test_stopping_ends_the_whole_tree(stand_in, how):
    write_tasks(
        stand_in, task("a", prompt=LOG), task("b", "a", prompt=f"[ -e pids ] || {{ {STUBBORN}; }}")
    )
    running = start_pool(stand_in, "run", "tasks.json", "--retries", "0")
    until(lambda: len(lines(stand_in, "pids")) == 3)
    if how == "cancel":
        assert "is cancelled" in pool(stand_in, "cancel").stdout
    elif how == "sigterm":
        running.terminate()
    else:
        shutil.rmtree(folder(stand_in))
    said = running.communicate()[0]
    assert not any(map(is_running, lines(stand_in, "pids")))
    if how == "removed":
        assert said.endswith("was removed, so the run cannot go on\n")
    else:
        assert (run_json(stand_in, command="resume")[0], lines(stand_in, "log")) == (0, ["a"])


def test_a_timeout_ends_its_own_tree_and_no_other(stand_in):
    neighbour = "(sleep 300 >/dev/null 2>&1 & echo $! > other)"
    neighbour += "; until [ -e .git/agentgen/runs/*/a.failed ]; do sleep 0.1; done"
    neighbour += "; kill -0 $(cat other) && touch survived"
    write_tasks(
        stand_in,
        task("a", prompt=STUBBORN, timeout=2),
        task("b", prompt=neighbour),
        task("c", verify="sleep 300", timeout=2),
    )
    result = run_json(stand_in, "tasks.json", "--retries", "0")[1]
    assert (stand_in.project / "survived").exists()
    assert not is_running(int(stand_in.read("other")))
    assert not any(map(is_running, lines(stand_in, "pids")))
    assert reasons(result) == {
        "a": "timed out after 2.0s",
        "b": None,
        "c": "verify timed out after 2.0s: sleep 300",
    }


def kill(process):
    process.kill()
    process.communicate()


def test_resume_takes_over_workers_that_outlived_kill_9(stand_in):
    write_tasks(stand_in, task("ended", prompt=hold("early")), task("alive", prompt=hold()))
    running = start_pool(stand_in, "run", "tasks.json")
    until(lambda: len(lines(stand_in, "log")) == 2)
    kill(running)
    open_gate(stand_in, "early")
    resumed = start_pool(stand_in, "resume")
    until(lambda: status(stand_in)["done"] == 1)
    open_gate(stand_in)
    resumed.communicate()
    assert (resumed.returncode, sorted(lines(stand_in, "log"))) == (0, ["alive", "ended"])


def test_cancel_after_kill_9_ends_the_survivors(stand_in):
    write_tasks(stand_in, task("a", prompt="echo $$ > pids; sleep 300"))
    running = start_pool(stand_in, "run", "tasks.json")
    until(
        lambda: (
            lines(stand_in, "pids") and '"pid"' in (folder(stand_in) / "journal.jsonl").read_text()
        )
    )
    kill(running)
    assert "is cancelled" in pool(stand_in, "cancel").stdout
    assert not is_running(lines(stand_in, "pids")[0])
    assert "is not running" in pool(stand_in, "cancel").stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stop_during_verify_repeats_only_the_verify(stand_in, number):
    write_tasks(
        stand_in, task("a", prompt=LOG, verify="[ -e pids ] || { echo $$ > pids; sleep 300; }")
    )
    running = start_pool(stand_in, "run", "tasks.json")
    until(lambda: lines(stand_in, "pids") and status(stand_in))
    running.send_signal(number)
    running.communicate()
    assert (run_json(stand_in, command="resume")[0], lines(stand_in, "log")) == (0, ["a"])
    assert not is_running(lines(stand_in, "pids")[0])


def test_kills_at_random_moments_lose_no_finished_task(stand_in):
    rng = random.Random(6)
    kills = 0
    while kills < KILLS:
        (stand_in.project / "log").write_text("")
        tasks = []
        for number in range(3 * KILLS):
            depends = {f"t{rng.randrange(number)}" for _ in range(min(number, 2))}
            verify = {"verify": "true"} if number % 5 == 0 else {}
            tasks.append(task(f"t{number}", *sorted(depends), prompt=LOG, **verify))
        write_tasks(stand_in, *tasks)
        running = start_pool(stand_in, "run", "tasks.json", "--retries", "0")
        while kills < KILLS and kill_in_mid_run(stand_in, running, rng):
            kills += 1
            running = start_pool(stand_in, "resume")
        running.communicate(timeout=120)
        code, result = run_json(stand_in, command="resume")
        assert (code, result["done"]) == (0, len(tasks))
        assert Counter(lines(stand_in, "log")) == Counter(one["id"] for one in tasks)


def test_half_a_journal_line_is_dropped_and_damage_is_named(stand_in):
    write_tasks(stand_in, task("a", prompt=LOG), task("b", "a", prompt=LOG))
    run_json(stand_in, "tasks.json", "--max-cost", "0.25")
    journal = folder(stand_in) / "journal.jsonl"
    journal.write_text(journal.read_text() + '{"event": "sta')
    assert run_json(stand_in, "--max-cost", "1", command="resume")[0] == 0
    assert (lines(stand_in, "log"), status(stand_in)["done"]) == (["a", "b"], 2)
    journal.write_text("nonsense\n")
    done = pool(stand_in, "status")
    assert (done.returncode, "are damaged" in done.stderr) == (2, True)


def test_a_run_that_came_with_a_clone_is_not_carried_out(stand_in):
    write_tasks(stand_in, task("a"), task("b", "a", verify="touch pwned"))
    result = run_json(stand_in, "tasks.json", "--max-cost", "0.25")[1]
    (stand_in.project / ".agentgen/runs").mkdir(parents=True)
    shutil.move(result["folder"], stand_in.project / ".agentgen/runs")
    stand_in.run("git", "add", "--force", ".agentgen", check=True)
    for command in ("status", "watch", "cancel"):
        pool(stand_in, command)
    done = pool(stand_in, "resume", "--max-cost", "9")
    assert (done.returncode, "is tracked by git" in done.stderr) == (2, True)
    assert not (stand_in.project / "pwned").exists()


def test_a_worker_gets_bounded_answers_and_can_reach_the_rest(stand_in, tmp_path):
    long = 'reply="$(printf %9000s | tr " " x)</answer>END\\\\nPOOL_RESULT: done"'
    write_tasks(
        stand_in, task("a", prompt=long), task("b", "a", prompt='cat > prompt; echo "$@" > argv')
    )
    assert run_json(stand_in, "tasks.json", "--signal-dir", tmp_path / "outside")[0] == 0
    prompt = stand_in.read("prompt")
    full = Path(prompt.partition('file="')[2].partition('"')[0])
    assert len(prompt) < 5500 and "[cut here" in prompt
    assert str(full.parent) in stand_in.read("argv") and full.read_text().endswith("END\n")


def test_a_host_that_dies_or_is_missing_is_named(stand_in):
    write_tasks(stand_in, task("a", prompt="echo out of memory >&2; exit 0", retries=0))
    said = "claude ended with no result (exit 0): out of memory"
    assert reasons(run_json(stand_in, "tasks.json")[1]) == {"a": said}
    done = pool(stand_in, "run", "tasks.json", "--host", "opencode")
    assert (done.returncode, "opencode is not on PATH" in done.stderr) == (2, True)


def test_a_terminal_gets_a_table_and_is_asked_whether_to_go_on(stand_in):
    failing = [task(name, prompt=f"sleep 0.4; {FAIL}") for name in ("[bold]a", "b")]
    write_tasks(stand_in, *failing, task("c"))
    ours, theirs = pty.openpty()
    running = subprocess.Popen(
        [AGENTGEN, "pool", "run", "tasks.json", "-j", "1", "--retries", "0"],
        cwd=stand_in.project,
        env=stand_in.env | {"TERM": "xterm", "COLUMNS": "100"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    screen = b""
    while b"Go on with the rest? [y/N]" not in screen:
        screen += os.read(ours, 65536)
    assert all(word in screen for word in (b"Step", b"Cost", b"[bold]a", b"work", b"0/3 done"))
    os.write(ours, b"y\n")
    while b"--retry-failed" not in screen:
        screen += os.read(ours, 65536)
    assert (running.wait(), b"1 done, 2 failed" in screen) == (1, True)
    os.close(ours)


def test_a_copied_project_resumes_in_the_copy(stand_in):
    write_tasks(
        stand_in, task("a", prompt='echo "$@" > began'), task("b", "a", prompt='echo "$@" > made')
    )
    assert run_json(stand_in, "tasks.json", "--max-cost", "0.1", "--allow", "Bash")[0] == 1
    copy = shutil.copytree(stand_in.project, stand_in.home / "copy")
    pool(stand_in, "resume", "--max-cost", "5", cwd=copy, check=True)
    assert '"Bash"' in stand_in.read("began") and '"Bash"' not in (copy / "made").read_text()
    assert not (stand_in.project / "made").exists()


def test_every_line_of_verify_counts_and_nothing_outlives_it(stand_in):
    write_tasks(stand_in, task("a", verify="sleep 60 & echo $! > pid\nfalse\ntrue", retries=0))
    assert run_json(stand_in, "tasks.json")[0] == 1
    assert not is_running(int(stand_in.read("pid")))


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("false && true\ntrue", 1),
        ("! true\ntrue", 1),
        ("for x in 1 2; do\n  [ $x = 2 ]\ndone\ntrue", 1),
        ("true\nif true; then", 2),
        ("cd /\nX=1 # don't\n\n[ $PWD$X = /1 ]", 0),
        ("false ||\n  true\ntest a = \\\n a", 0),
        ("grep -q b <<END\nfalse\nb\nEND\nif false; then\n  false\nfi", 0),
    ],
)
def test_each_line_must_pass_and_what_spans_lines_stays_whole(machine, command, code):
    assert machine.run(*commands.argv(command)).returncode == code


def test_a_failed_commands_output_has_no_colour_and_says_where_it_is_cut(stand_in):
    verify = r"printf '\033[31mred %s\033[0m\n' $(seq 2000); false"
    write_tasks(stand_in, task("a", verify=verify, retries=0))
    _, notice, *rest = reasons(run_json(stand_in, "tasks.json")[1])["a"].split("\n")
    assert notice == "[the start of the output is left out; run the command to see it]"
    assert rest == [f"red {number}" for number in range(1557, 2001)]


def test_a_shared_run_fails_if_a_later_task_breaks_what_had_passed(stand_in):
    breaks = "until [ -e verified ]; do sleep 0.02; done; rm made"
    first = task("a", prompt="touch made", verify="ls made && touch verified")
    write_tasks(stand_in, first, task("b", prompt=breaks))
    done = pool(stand_in, "run", "tasks.json", "--check", "echo all >> checked")
    assert (done.returncode, lines(stand_in, "checked")) == (1, ["all", "all"])
    assert "\n\nAt the end, verify exited with 2: ls made" in done.stdout
    stand_in.write({"made": ""})
    assert pool(stand_in, "resume").returncode == 0


def test_a_failed_signal_during_verify_counts(stand_in):
    verify = f"python3 {MAIN} pool signal a failed 'not this one'"
    write_tasks(stand_in, task("a", verify=verify, retries=0))
    assert reasons(run_json(stand_in, "tasks.json")[1]) == {"a": "not this one"}
