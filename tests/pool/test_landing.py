"""Setup, review and merging, with real git and a stand-in host."""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import pytest

from pool.support import (
    ISOLATED,
    KILLS,
    add_player,
    git,
    kill_in_mid_run,
    pool,
    reasons,
    run_json,
    start_pool,
    states,
    task,
    until,
    write_tasks,
)

# This waits until that many workers have begun, so that they all start from one commit.
TOGETHER = (
    'touch "$HOME/began-$id"; until [ $(ls "$HOME" | grep -c began) -ge {} ]; do sleep 0.02; done'
)


@pytest.fixture
def repo(machine):
    machine.write({"shared.txt": "base\n", ".gitignore": "build/\n.deps/\n"})
    machine.commit()
    return machine


def told(machine, name, turn):
    return (machine.home / f"told-{name}-{turn}").read_text()


def by_id(result, field):
    return {one["id"]: one[field] for one in result["tasks"]}


def test_five_tasks_that_append_to_one_file_all_land_with_no_retry(repo):
    first = f'echo "$id" >> shared.txt; {TOGETHER.format(5)}'
    add_player(repo, f"if [ $turn = 1 ]; then {first}; else sed -i '/^[<=>]/d' shared.txt; fi")
    write_tasks(repo, *(task(name, title=f"Add {name}") for name in "abcde"))
    code, result = run_json(repo, *ISOLATED, "--retries", "0")
    assert (code, states(result)) == (0, dict.fromkeys("abcde", ("done", 1)))
    merged = git(repo, "show", f"{result['branch']}:shared.txt")
    assert sorted(merged.split()) == ["a", "b", "base", "c", "d", "e"]
    subjects = git(repo, "log", "--format=%s", f"main..{result['branch']}").splitlines()
    assert sorted(subjects) == [f"Add {name}" for name in "abcde"]
    assert "The merge left conflicts in: shared.txt." in told(repo, subjects[0][-1], 2)


@pytest.mark.parametrize("mending", ["true", "git merge --abort"])
def test_a_conflict_that_is_not_mended_never_lands(repo, mending):
    first = f'echo "$id" >> shared.txt; {TOGETHER.format(2)}'
    add_player(repo, f"if [ $turn = 1 ]; then {first}; else {mending}; fi")
    write_tasks(repo, task("a"), task("b"))
    code, result = run_json(repo, *ISOLATED, "--retries", "0")
    assert (code, result["done"], result["failed"]) == (1, 1, 1)
    assert len(git(repo, "show", f"{result['branch']}:shared.txt").split()) == 2
    assert "conflict" in "".join(filter(None, reasons(result).values()))


@pytest.mark.parametrize("where", ["check", "verify"])
def test_a_merge_that_fails_goes_back_with_its_output_and_the_branch_always_passes(repo, where):
    alone = "[ $(ls *.uses 2>/dev/null | wc -l) -le 1 ] || { echo two users of one port; false; }"
    first = f'touch "$id.uses"; {TOGETHER.format(2)}'
    add_player(repo, f'if [ $turn = 1 ]; then {first}; else mv "$id.uses" "$id.own"; fi')
    logged = f'git rev-parse HEAD >> "$HOME/judged"; touch dropping; {alone}'
    fields = {"verify": logged} if where == "verify" else {}
    write_tasks(repo, task("a", **fields), task("b", **fields))
    check = ("--check", logged) if where == "check" else ()
    code, result = run_json(repo, *ISOLATED, "--retries", "0", *check)
    assert code == 0
    loser = next(name for name, paths in by_id(result, "changed").items() if "own" in paths[0])
    assert "two users of one port" in told(repo, loser, 2)
    assert f"must stand:\n- <<{'ab'.replace(loser, '')}>> (diff: " in told(repo, loser, 2)
    assert ("whose verify must pass too" in told(repo, loser, 2)) == (where == "verify")
    judged = (repo.home / "judged").read_text().split()
    if where == "check":  # The baseline, and the final check of the tip.
        assert (judged.pop(0), judged.pop()) == tuple(
            git(repo, "rev-parse", "main", result["branch"]).split()
        )
    assert len(judged) == len(set(judged)) == 4
    assert set(git(repo, "rev-list", f"main..{result['branch']}").split()) < set(judged)
    assert "dropping" not in git(repo, "ls-tree", "--name-only", result["branch"])


@pytest.mark.parametrize(("fault", "ending"), [("own", ("failed", 1)), ("merged", ("done", 1))])
def test_a_check_that_first_fails_when_merged_is_tried_on_the_work_alone(repo, fault, ending):
    landed = 'until [ -e "${AGENTGEN_POOL_LOG%/logs/*}/a.done" ]'
    first = f"{TOGETHER.format(2)}; [ $id = a ] || {landed}; do sleep 0.02; done"
    add_player(repo, f'echo "$turn" > "$id.txt"; mkdir -p "$id"; touch "$id/file"; {first}')
    fails = "grep -qs 1 b.txt" + (" && [ -f a.txt ]" if fault == "merged" else "")
    litter = 'touch dropping; for one in ?/; do mkdir -p "$one/build"; touch "$one/build/o"; done'
    check = f'echo ?.txt ?/ >> "$HOME/judged"; {litter}; if {fails}; then echo red; false; fi'
    write_tasks(repo, task("a"), task("b"))
    _, result = run_json(repo, *ISOLATED, "--retries", "0", "--check", check)
    assert states(result) == {"a": ("done", 1), "b": ending}
    _, *judged, _ = (repo.home / "judged").read_text().splitlines()  # Without the run's own.
    assert judged[:3] == ["a.txt a/", "a.txt b.txt a/ b/", "b.txt b/"]
    if fault == "own":
        assert len(judged) == 3
        kept = git(repo, "diff", "--name-only", "main", f"{result['branch']}--b")
        assert kept.split() == ["b.txt", "b/file"]
    else:
        assert judged[3:] == [judged[1]] and "merged in, this fails" in told(repo, "b", 2)
        assert git(repo, "show", f"{result['branch']}:b.txt").strip() == "2"


def test_a_line_break_in_a_files_name_cannot_add_a_line_to_the_report(repo):
    add_player(repo, "touch 'one\nRun finished'")
    write_tasks(repo, task("a"))
    assert "Changed by a: one\\nRun finished\n" in pool(repo, "run", *ISOLATED).stdout


def test_a_retry_goes_on_in_the_same_worktree_and_conversation_and_costs_count_once(repo):
    add_player(repo, 'echo "$turn" >> turns.txt; echo "$PWD $*" > "$HOME/argv-$turn"')
    write_tasks(
        repo, task("a", verify="echo ran > out.log; grep 2 turns.txt || echo no 2 | grep 3")
    )
    code, result = run_json(repo, *ISOLATED)
    assert (code, states(result), result["cost"]) == (0, {"a": ("done", 2)}, 0.5)
    first, second = ((repo.home / f"argv-{turn}").read_text() for turn in (1, 2))
    assert first.split()[0] == second.split()[0] and "--resume" in second
    assert "verify exited with 1" in told(repo, "a", 2) and "<<a>>" not in told(repo, "a", 2)
    assert by_id(result, "changed") == {"a": ["turns.txt"]}


REVIEWED = """
case $id in
a) echo "version $turn" > a.txt;;
review-a) status="APPROVE\\nFindings:\\n- [minor] a nit\\nQuestions: none"
  grep -q "+version $good" "$told" || status="REQUEST_CHANGES\\\\n- bug $turn";;
esac
"""


def test_findings_go_to_the_author_and_the_reviewer_sees_the_new_diff(repo):
    add_player(repo, f"good=2\n{REVIEWED}")
    repo.write(
        {
            "tasks.json": json.dumps(
                {"review": "reviewer", "rules": "No tabs.", "tasks": [task("a")]}
            )
        }
    )
    code, result = run_json(repo, *ISOLATED, "--check", "true")
    said = pool(repo, "status").stdout
    assert (code, git(repo, "show", f"{result['branch']}:a.txt")) == (0, "version 2\n")
    assert all(text in told(repo, "review-a", 1) for text in ("<<a>>", "+version 1", "No tabs."))
    assert "No tabs." in told(repo, "a", 1) and "- bug 1" in told(repo, "a", 2)
    assert "Approved in review: a; mended first: a\nThe branch passes: true\n" in said
    assert "The author has answered your findings" in told(repo, "review-a", 2)
    description = Path(result["description"]).read_text()
    assert "\n> Findings:\n> - [minor] a nit\n> answer of review-a\n" in description
    assert (
        "answer of a\n\n- Files: `a.txt`\n- Passed: `true`\n- Approved in review\n" in description
    )


def test_a_commit_has_the_title_and_the_summary_with_no_path_of_a_worktree(repo):
    add_player(repo, 'touch a.txt; status="DONE\\nChanged: $PWD/a.txt\\\\u001b[2J"')
    write_tasks(repo, task("a", title="Add the first file"))
    result = run_json(repo, *ISOLATED)[1]
    text = "Add the first file\n\nChanged: a.txt\\x1b[2J\nanswer of a\n\n"
    assert git(repo, "log", "-1", "--format=%B", result["branch"]) == f"{text}Task: a\n\n"
    assert Path(result["description"]).read_text() == (
        f"Carries out `tasks.json`: 1 of 1 tasks.\n\n## {text}- Files: `a.txt`\n"
    )


def test_after_the_last_round_the_work_is_kept_and_no_empty_branch_is_offered(repo):
    add_player(repo, f"good=3\n{REVIEWED}")
    write_tasks(repo, task("a"))
    done = pool(repo, "run", *ISOLATED, "--review", "reviewer", "--review-rounds", "1")
    assert (done.returncode, "git merge" in done.stdout) == (1, False)
    assert (
        "Failed a: the reviewer did not approve:\n    STATUS: REQUEST_CHANGES\n    - bug 2\n"
        in done.stdout
    )
    kept = done.stdout.partition("is kept in: ")[2].split()[0]
    assert git(repo, "show", f"{kept}:a.txt") == "version 2\n"

    code, result = run_json(repo, "--retry-failed", command="resume")
    assert (code, result["unmerged"], "- bug 2" in told(repo, "a", 3)) == (0, [], True)


def test_a_review_needs_a_worktree_and_a_known_agent(repo):
    add_player(repo, "")
    write_tasks(repo, task("a"))
    assert "add --isolation worktree" in pool(repo, "run", "tasks.json", "--review", "qa").stderr
    assert 'did you mean "reviewer"?' in pool(repo, "run", *ISOLATED, "--review", "reviwer").stderr


@pytest.mark.parametrize("isolation", ["none", "worktree"])
def test_a_judging_task_gets_the_diffs_before_it_and_its_objection_leads_the_report(
    repo, isolation
):
    add_player(
        repo,
        """sleep 0.05; case $id in
        a) echo "new line" > new.txt; rm shared.txt;;
        long) seq 20000 > long.txt;;
        qa) status="FAIL\\\\ntest_x is red";;
        esac""",
    )
    write_tasks(repo, task("a"), task("long", "a"), task("qa", "long", agent="qa"), task("z", "qa"))
    done = pool(repo, "run", "tasks.json", "--isolation", isolation)
    prompt = told(repo, "qa", 1)
    assert "+new line" in prompt and "-base" in prompt and "<omitted>\nlong.txt\n" in prompt
    assert (
        "+20000" in Path(prompt.partition('<diff task="long" file="')[2].split('"')[0]).read_text()
    )
    assert (done.returncode, "test_x is red" in told(repo, "z", 1)) == (1, True)
    report = done.stdout.rpartition("\n\n")[2]
    assert report.startswith("qa says FAIL: test_x is red\n") and "4 done" in report
    assert "Changed by a: new.txt, shared.txt\nChanged by long: long.txt\nLook at z:" in report


def test_an_author_is_not_blamed_for_a_check_that_has_never_passed(repo):
    add_player(repo, "touch $id.txt; [ $id-$turn != a-2 ] || status=BLOCKED")
    write_tasks(repo, task("a"), task("b", "a"), task("own", verify="false"), task("c", "own"))
    said = pool(repo, "run", *ISOLATED, "--check", "false; false", "--no-baseline-check").stdout
    assert "may have failed before you began" in told(repo, "a", 2)
    assert "may have failed before you began" not in told(repo, "own", 2)
    assert "`check` has not passed once" in said

    said = pool(repo, "resume", "--check", "true").stdout
    assert ": 2 to do" in said and "2 done" in said and "not passed once" not in said
    assert told(repo, "a", 3).startswith("Your last turn did not finish the task")


def test_odd_changes_are_flagged(repo):
    repo.write({"test.sh": "false\n"})
    repo.commit()
    add_player(
        repo,
        "case $id in cheat) echo true > test.sh;; stray) mkdir src; touch src/a b;; "
        "asked) touch new.sh;; rules) touch Makefile;; esac",
    )
    write_tasks(
        repo,
        task("cheat", verify="sh ./test.sh"),
        task("stray", files=["src/"]),
        task("idle"),
        task("rules", files=["Makefile"], verify="true || make"),
        task("asked", files=["new.sh"], verify="sh new.sh"),
    )
    assert by_id(run_json(repo, *ISOLATED, "--check", "true")[1], "flags") == {
        "cheat": [
            "it changed existing tests or their configuration: test.sh (changed)",
            "it changed test.sh, which verify uses",
        ],
        "stray": ["outside its files: b"],
        "idle": ["it changed nothing"],
        "rules": ["it changed Makefile, which verify uses"],
        "asked": [],
    }


def test_a_failed_setup_pays_no_worker_and_what_setup_writes_is_not_merged(repo):
    add_player(repo, 'cat .deps/port made.log > "$id.txt"')
    write_tasks(repo, task("a"))
    code, result = run_json(repo, *ISOLATED, "--setup", "echo no network; exit 7")
    assert (code, result["cost"], states(result)) == (1, 0, {"a": ("pending", 0)})
    assert result["reason"] == "setup exited with 7: echo no network; exit 7\nno network"
    said = pool(repo, "status").stdout
    assert "Mend `setup` first" in said and "Answers:" not in said
    setup = "mkdir .deps; echo $AGENTGEN_SLOT > .deps/port; echo made | tee made.log >> shared.txt"
    code, result = run_json(repo, "--setup", setup, command="resume")
    assert (code, by_id(result, "changed"), result["unmerged"]) == (0, {"a": ["a.txt"]}, [])
    assert git(repo, "show", f"{result['branch']}:a.txt") == "1\nmade\n"


TO_APPROVE = """
import os
from agentgen.runtime.pool import options, session, slash
print(slash._unapproved(session.Session(options.parse_slash("tasks.json"), {}, os.getcwd()), None))
"""


def test_inside_a_host_setup_and_check_need_approval_as_verify_does(repo):
    settings = {"isolation": "worktree", "setup": "make deps", "check": "make test"}
    repo.write({"tasks.json": json.dumps({**settings, "tasks": [task("a")]})})
    asked = repo.run(sys.executable, "-c", TO_APPROVE, check=True).stdout
    assert "$ make deps" in asked and "$ make test" in asked


def test_a_setup_that_fails_on_a_tasks_own_manifest_goes_back_to_that_task(repo):
    add_player(
        repo, "[ $turn = 1 ] && echo nosuch > requirements.txt || echo ok > requirements.txt"
    )
    write_tasks(repo, task("a", verify="grep ok .deps/list"))
    setup = "mkdir -p .deps; cat requirements.txt > .deps/list; ! grep nosuch .deps/list"
    code, result = run_json(repo, *ISOLATED, "--setup", setup)
    assert (code, "setup exited with 1" in told(repo, "a", 2)) == (0, True)


@pytest.mark.parametrize("rounds", ["1", "0"])
def test_a_manifest_that_setup_rewrites_keeps_the_workers_change(repo, rounds):
    repo.write({"package.json": "old\n"})
    repo.commit()
    add_player(repo, f"good=2\n[ $id-$turn != a-1 ] || echo zod > package.json\n{REVIEWED}")
    write_tasks(repo, task("a", verify="! grep rewritten package.json"))
    setup = "! grep zod package.json || echo rewritten >> package.json"
    options = ("--setup", setup, "--review", "reviewer", "--review-rounds", rounds)
    run_json(repo, *ISOLATED, *options)
    code, result = run_json(repo, "--retry-failed", command="resume")
    assert (code, git(repo, "show", f"{result['branch']}:package.json")) == (0, "zod\n")


def test_a_branch_named_agentgen_is_named_before_a_run_is_made(repo):
    add_player(repo, "")
    write_tasks(repo, task("a"))
    git(repo, "branch", "agentgen")
    done = pool(repo, "run", *ISOLATED)
    assert (done.returncode, "git branch -m agentgen" in done.stderr) == (2, True)
    assert "There are no runs" in pool(repo, "list").stdout


@pytest.mark.parametrize(
    ("work", "named"),
    [
        ("mkdir -p src/build; echo x=1 > src/build/plan.py; touch a", "src/build/plan.py"),
        ("touch a; git add a; git commit -qm mine; git checkout -q HEAD^; touch b", '"mine"'),
    ],
)
def test_work_that_the_commit_would_drop_is_kept_and_is_not_done(repo, work, named):
    add_player(repo, work)
    write_tasks(repo, task("a", retries=0))
    code, result = run_json(repo, *ISOLATED)
    assert (code, named in reasons(result)["a"], len(result["unmerged"])) == (1, True, 2)


def test_no_command_passes_by_an_ignored_file_that_the_worker_left(repo):
    repo.write({".gitignore": "*.log\n.deps/\ndb/\n"})
    repo.commit()
    first = "echo sample > sample.log; echo scrap > run.log; echo row >> db/rows"
    add_player(
        repo, f"if [ $turn = 1 ]; then {first}; else echo sample > sample.txt; fi; touch a.txt"
    )
    write_tasks(repo, task("a", verify="grep row db/rows && grep sample sample.*"))
    code, result = run_json(repo, *ISOLATED, "--setup", "mkdir db; touch db/rows")
    assert (code, by_id(result, "changed")) == (0, {"a": ["a.txt", "sample.txt"]})
    assert "git ignores db/rows, run.log, sample.log" in told(repo, "a", 2)
    assert Path(result["unmerged"][0], "run.log").read_text() == "scrap\n"


def test_a_slow_git_step_holds_up_no_other_task(repo):
    real = (repo.bin / "git").resolve()
    (repo.bin / "git").unlink()
    held = 'until [ -e "$HOME/go" ]; do sleep 0.02; done'
    script = (
        f'#!/bin/sh\ncase "$*" in */slow\\ *" add --all "*) touch "$HOME/held"; {held};; esac\n'
    )
    (repo.bin / "git").write_text(f'{script}exec {real} "$@"\n')
    (repo.bin / "git").chmod(0o755)
    add_player(repo, 'touch $id; until [ $id = slow -o -e "$HOME/held" ]; do sleep 0.02; done')
    write_tasks(repo, task("slow"), task("a", verify="true"), task("b", "a"))
    running = start_pool(repo, "run", *ISOLATED)
    assert any("done    b" in line for line in running.stdout)
    (repo.home / "go").touch()
    assert "3 total, 3 done" in running.communicate(timeout=60)[0]


def test_a_git_clean_in_the_checkout_or_the_worktree_does_not_harm_the_run(repo):
    repo.write({".claude/settings.json": "{}"})
    wait = 'touch "$HOME/began"; until [ -e "$HOME/go" ]; do sleep 0.02; done'
    add_player(repo, f"git clean -qxfd; touch a.txt; {wait}")
    write_tasks(repo, task("a", verify="test -e .claude/settings.json -a -e .deps/x"))
    running = start_pool(repo, "run", *ISOLATED, "--setup", "mkdir .deps; touch .deps/x")
    until((repo.home / "began").exists)
    git(repo, "clean", "-qxfd", "-e", ".claude")
    (repo.home / "go").touch()
    assert "1 total, 1 done" in running.communicate(timeout=60)[0]
    assert "Changed by a: a.txt\n" in pool(repo, "status").stdout


def test_a_worker_that_commits_in_the_checkout_fails_and_the_users_edits_fail_nothing(repo):
    wait = 'touch "$HOME/began"; until [ -e "$HOME/go" ]; do sleep 0.02; done'
    strays = f"git -C {repo.project} commit -q --allow-empty -m stray"
    add_player(repo, f'touch "$id.txt"; if [ $id = bad ]; then {strays}; else {wait}; fi')
    # A command that names sudo turns the read-only mount off, as on a system that has none.
    write_tasks(repo, task("good", verify="true || sudo"), task("bad"))
    running = start_pool(repo, "run", *ISOLATED)
    until((repo.home / "began").exists)
    repo.write({"shared.txt": "the user's edit\n"})
    (repo.home / "go").touch()
    said = running.communicate(timeout=60)[0]
    assert "Failed bad: the worker ran git commit in your checkout" in said
    assert "1 done, 1 failed" in said and "attempt 2" not in said


def test_a_worker_can_read_an_uncommitted_plan_and_the_documents_beside_it(repo):
    add_player(repo, "cat specs/x/tasks.json specs/x/design.md specs/x/contracts/a.yaml > seen")
    repo.write({"specs/x/design.md": "the design\n", "specs/x/contracts/a.yaml": "the contract\n"})
    write_tasks(
        repo,
        task("a", verify="grep '<<a>>' seen && grep design seen && grep contract seen"),
        name="specs/x/tasks.json",
    )
    code, result = run_json(repo, "specs/x/tasks.json", "--isolation", "worktree")
    assert (code, by_id(result, "changed")) == (0, {"a": ["seen"]})


@pytest.mark.parametrize("ignored", ["", "api/"])
def test_nothing_but_documents_is_borrowed_from_the_plans_folder(repo, ignored):
    documents = {"api/notes.local.md": "", "api/design/data.rst": ""}
    others = {"api/requirements.txt": "", "api/.venv/lib/site-packages/a/top_level.txt": ""}
    repo.write({".gitignore": f"*.local.md\n.venv/\n{ignored}\n", **documents, **others})
    add_player(repo, 'find api -type f > "$HOME/found"')
    write_tasks(repo, task("a"), name="api/tasks.json")
    (repo.home / "link").symlink_to(repo.project)
    run_json(repo, repo.home / "link/api/tasks.json", "--isolation", "worktree")
    assert set((repo.home / "found").read_text().split()) == {"api/tasks.json", *documents}


def test_a_commit_that_the_user_adds_to_the_runs_branch_is_kept(repo):
    add_player(repo, "touch a.txt")
    branch = "$(git branch --list --format='%(refname)' 'agentgen/*' | head -1)"
    moves = f"git update-ref {branch} $(git commit-tree -p main -m mine main^{{tree}})"
    write_tasks(repo, task("a", verify=f"export GIT_DIR={repo.project}/.git; {moves}"))
    result = run_json(repo, *ISOLATED)[1]
    assert git(repo, "log", "--format=%s", result["branch"]).split() == ["<<a>>", "mine", "work"]


KILLED = """
case $id in
review-*) [ $turn = 1 ] && status="REQUEST_CHANGES\\\\n- say more" || status=APPROVE;;
*) echo "$turn" >> "$id.txt"
   if grep -q '^<<<' shared.txt; then sed -i '/^[<=>]/d' shared.txt; echo "$id" >> "$HOME/clashes"
   elif [ $turn = 1 ]; then echo "$id" >> shared.txt; fi;;
esac
"""


def test_kills_while_a_failed_merge_is_looked_into_spend_no_retry(repo):
    """Each task passes alone, and fails beside any other until its second turn."""
    add_player(repo, TOGETHER.format(4) + '; sleep "0.$(($$ % 4))"; echo "$turn" >> "$id.txt"')
    check = "[ $(grep -L 2 r*.txt | wc -l) -le 1 ]"
    rng, kills, went_back = random.Random(5), 0, 0
    while kills < KILLS or not went_back:
        names = [f"r{number}" for number in range(4)]
        write_tasks(repo, *map(task, names))
        options = ("--retries", "0", "--check", check, "--again")
        running = start_pool(repo, "run", *ISOLATED, *options)
        while kill_in_mid_run(repo, running, rng):
            kills += 1
            running = start_pool(repo, "resume")
        running.communicate(timeout=120)
        code, result = run_json(repo, command="resume")
        assert (code, states(result)) == (0, dict.fromkeys(names, ("done", 1)))
        turns = [git(repo, "show", f"{result['branch']}:{name}.txt").split() for name in names]
        assert sorted(turns) == [["1"], ["1", "2"], ["1", "2"], ["1", "2"]]
        went_back += Path(result["folder"], "journal.jsonl").read_text().count('"unmerge"')
        for trace in [*repo.home.glob("told-*"), *repo.home.glob("began-*")]:
            trace.unlink()


def test_kills_with_review_and_merging_lose_and_redo_nothing(repo):
    rng, kills, rounds = random.Random(3), 0, 0
    add_player(repo, KILLED)
    while kills < KILLS:
        rounds += 1
        names = [f"r{rounds}t{number}" for number in range(6)]
        write_tasks(repo, *(task(name, verify=f"test -e {name}.txt") for name in names))
        options = ("--retries", "0", "--review", "reviewer", "--check", "! grep '^<<<' shared.txt")
        running = start_pool(repo, "run", *ISOLATED, *options, "-j", "3")
        while kills < KILLS and kill_in_mid_run(repo, running, rng):
            kills += 1
            running = start_pool(repo, "resume")
        running.communicate(timeout=120)
        code, result = run_json(repo, command="resume")
        assert (code, states(result)) == (0, dict.fromkeys(names, ("done", 1)))
        assert (result["unmerged"], len(git(repo, "worktree", "list").splitlines())) == ([], 1)
        merged = git(repo, "show", f"{result['branch']}:shared.txt").split()
        assert sorted(merged) == ["base", *names]
        clashes = Counter((repo.home / "clashes").read_text().split())
        turns = 0
        for name in names:
            # One turn to begin, one for the findings and one for each conflict; a review for each.
            wanted = [str(turn) for turn in range(1, 3 + clashes[name])]
            assert git(repo, "show", f"{result['branch']}:{name}.txt").split() == wanted
            assert len(list(repo.home.glob(f"told-review-{name}-*"))) == len(wanted)
            turns += 2 * len(wanted)
        assert result["cost"] == turns * 0.25
