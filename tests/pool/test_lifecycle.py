"""The driver and the lifecycle, with a fake runner and a fake clock: no process and no file."""

import json
import random
from collections import Counter

import pytest

from agentgen.runtime.pool import events, findings
from agentgen.runtime.pool.driver import Driver
from agentgen.runtime.pool.events import Outcome, Phase, Step
from agentgen.runtime.pool.scheduler import Scheduler
from agentgen.runtime.pool.settings import Settings
from agentgen.runtime.pool.task import Task
from agentgen.runtime.pool.views import View


class Killed(Exception):
    pass


class World:
    """A runner whose trees are sets of words. Each turn of an author adds a word to its tree.

    A test replaces `passes`, `clashes`, `reply` and `seconds`.
    """

    launcher_name = "fake"
    head_start = 0

    def __init__(self, *tasks, **settings):
        self.tasks, self.settings = tasks, Settings(**settings)
        self.now, self.journal, self.due = 0.0, [], {}
        self.begun = []  # (task, step) in order.
        self.ran = []  # (command, tree)
        self.tips, self.trees, self.bases = [frozenset()], {}, {}
        self.before_merge = {}
        self.checked_fresh = []  # (phase, tree)
        self.passes_fresh = lambda tree: not tree or self.passes(self.settings.check, tree)
        self.turns = Counter()
        self.asking, self.stop_at, self.events_to_live = set(), None, None
        self.passes = lambda command, tree: True
        self.clashes = lambda task, incoming: False
        self.reply = lambda task, step, turn: {}
        self.seconds = lambda task, step: 10 if step in events.WORKER_STEPS else 1

    def run(self, **opening):
        journal = [(at, events.decode(json.loads(line))) for at, line in self.journal]
        self.scheduler = Scheduler(self.tasks, journal)
        opened = events.Open(self.settings._asdict(), **opening)
        self.journal.append((self.now, json.dumps(events.encode(opened))))
        self.scheduler.apply(opened, self.now)
        self.due = {
            name: due for name, due in self.due.items() if self.scheduler.of(name).attempt.open
        }
        for name, progress in self.scheduler.running.items():
            if progress.attempt.open and name not in self.due:
                self.due[name] = (self.now, events.Replied(name, Outcome.INTERRUPTED))
        Driver(self.scheduler, self.append, self, View(), lambda: self.now).drive()
        return {name: (one.state, one.attempts) for name, one in self.scheduler.progress.items()}

    def append(self, event, at):
        if self.events_to_live is not None:
            self.events_to_live -= 1
            if self.events_to_live < 0:
                raise Killed
        self.journal.append((at, json.dumps(events.encode(event))))

    def count_open_commands(self):
        steps = (one.attempt.step for one in self.scheduler.running.values())
        return sum(step in events.COMMAND_STEPS for step in steps)

    def steps(self, task):
        return " ".join(step.value for name, step in self.begun if name == task)

    def start(self, progress):
        name, step, command, _, phase = progress.attempt.open
        self.begun.append((name, step))
        if phase is Phase.NONE:
            result = self.do(name, step, command)
        else:
            result = self.do_for_run(step, command, phase)
        self.due[name] = (self.now + self.seconds(name, step), result)

    def do_for_run(self, step, command, phase):
        tree = " ".join(sorted(self.tips[-1]))
        if step is Step.CHECK:
            self.checked_fresh.append((phase.value, self.tips[-1]))
            return events.Ran("", "" if self.passes_fresh(self.tips[-1]) else f"{command} is red")
        return {
            Step.SNAPSHOT: events.Snapshotted(""),
            Step.READ_TIP: events.TipRead("", f"c {tree}", tree),
            Step.CHECK_OUT: events.CheckedOut("", f"c {tree}"),
            Step.SETUP: events.Ran(""),
        }[step]

    def do(self, name, step, command):
        if step is Step.PREPARE:
            is_new = name not in self.trees
            if is_new:
                self.trees[name] = self.bases[name] = self.tips[-1]
            return events.Prepared(name, f"/{name}", is_new, not (is_new and self.settings.setup))
        if step in events.WORKER_STEPS:
            return self.turn(name, step)
        if step in events.COMMAND_STEPS:
            tree = self.trees.get(name, frozenset())
            self.ran.append((command, tree))
            return events.Ran(name, "" if self.passes(command, tree) else f"{command} is red")
        if step is Step.UNMERGE:
            self.trees[name], self.bases[name] = self.before_merge[name]
        if step is Step.MERGE:
            if not self.tips[-1] <= self.trees[name]:
                self.before_merge[name] = self.trees[name], self.bases[name]
            incoming = self.tips[-1] - self.trees[name]
            self.trees[name] |= incoming
            self.bases[name] = self.tips[-1]
            if incoming and self.clashes(name, incoming):
                return events.Clashed(name, ["file"])
        if step in (Step.SAVE, Step.MERGE, Step.UNMERGE, Step.CATCH_UP):
            tree = " ".join(sorted(self.trees[name]))
            return events.Saved(
                name, f"c {tree}", tree, sorted(self.trees[name] - self.bases[name])
            )
        if step is Step.ADVANCE:
            assert self.trees[name] >= self.tips[-1]
            self.tips.append(self.trees[name])
            return events.Advanced(name)
        results = {Step.REMOVE: events.Removed, Step.COMPARE: events.Compared}
        return results.get(step, events.Tidied)(name)

    def turn(self, name, step):
        self.turns[name, step] += 1
        fields = {"outcome": Outcome.DONE, "status": "APPROVE" if step is Step.REVIEW else ""}
        fields |= self.reply(name, step, self.turns[name, step])
        if step is Step.WORK and name in self.trees and not fields["status"]:
            self.trees[name] |= {f"{name}{self.turns[name, step]}"}
        return events.Replied(name, **fields)

    def stop(self, progress, how):
        name = progress.task.id
        outcome = Outcome.RETRY if how else Outcome.INTERRUPTED
        self.due[name] = (self.now + 2, events.Broke(name, outcome, how))

    def poll(self):
        for name in [name for name, (at, _) in self.due.items() if at <= self.now]:
            yield self.due[name][1]  # A worker's log outlasts a driver that is killed here.
            del self.due[name]

    def wait(self, seconds):
        self.now += 1
        assert self.now < 20_000, "the run hangs"

    def tick(self):
        return "cancelled" if self.now == self.stop_at else ""

    def is_asking(self, task):
        return task in self.asking

    def recorded(self, event):
        pass


def isolated(name, *depends, **fields):
    return Task(name, "p", depends, isolation="worktree", **fields)


def test_the_steps_of_an_attempt_when_the_tip_stays_and_when_it_moves():
    tasks = (isolated("a", verify="va"), isolated("b", verify="vb"))
    world = World(*tasks, setup="install", check="all", review="reviewer")
    assert world.run() == {"a": ("done", 1), "b": ("done", 1)}
    until_landing = "prepare setup ready work save verify tidy check tidy review merge"
    assert world.steps("a") == f"{until_landing} tidy check advance remove"
    assert world.steps("b") == f"{until_landing} verify tidy check advance remove"
    # The check of a ran beside that of b, so it is repeated alone before the branch moves.
    counts = Counter(one for one in world.ran if one[0] != "install")
    assert [run for run, count in counts.items() if count > 1] == [("all", {"a1"})]
    assert world.checked_fresh == [("baseline", set()), ("final", {"a1", "b1"})]


def test_two_tasks_that_pass_alone_and_fail_together_never_reach_the_branch_so():
    world = World(isolated("a"), isolated("b"), check="all", retries=0)
    world.passes = lambda command, tree: not {"a1", "b1"} <= tree or "b2" in tree
    assert world.run() == {"a": ("done", 1), "b": ("done", 1)}
    assert world.tips == [set(), {"a1"}, {"a1", "b1", "b2"}]


def one_after_the_other(**settings):
    """Both begin at once, and a has landed by the time that b has finished."""
    world = World(isolated("a"), isolated("b"), check="all", **settings)
    world.seconds = lambda task, step: 20 if (task, step) == ("b", Step.WORK) else 1
    return world


def test_work_that_can_land_at_once_is_checked_only_as_merged():
    world = one_after_the_other()
    world.run()
    assert world.steps("b") == "prepare work save merge check advance remove"
    assert [tree for _, tree in world.ran] == [{"a1"}, {"a1", "b1"}]


def test_failure_beside_another_command_is_repeated_alone_and_spends_no_retry():
    world = World(*(isolated(name, verify=f"v{name}") for name in "abc"), retries=0)
    world.passes = lambda *_: world.count_open_commands() == 1
    assert set(world.run().values()) == {("done", 1)}
    assert world.scheduler.commands.flaky == [("b", "vb"), ("c", "vc")]


@pytest.mark.parametrize("retries", [0, 1, 2])
def test_failure_in_the_fresh_checkout_adds_one_fix_task_for_each_retry(retries):
    world = World(isolated("a"), check="all", retries=retries)
    world.passes_fresh = lambda tree: not tree
    assert list(world.run()) == ["a", "fix-check-1", "fix-check-2"][: 1 + retries]
    assert not findings.is_success(world.scheduler)


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_fault_of_its_own_spends_a_retry_though_it_first_shows_when_merged(name):
    world = one_after_the_other(retries=0)
    world.passes = lambda command, tree: f"{name}1" not in tree
    assert world.run()[name] == ("failed", 1)
    assert world.turns[name, Step.WORK] == 1
    assert world.scheduler.progress[name].reason == "all is red"
    # The check of a first fails beside the worker of b.
    second_check = "unmerge check" if name == "b" else "tidy check"
    assert world.steps(name) == f"prepare work save merge check {second_check} remove"


def test_a_fault_of_the_merge_alone_spends_no_retry_and_no_tree_is_checked_twice():
    world = one_after_the_other(retries=0)
    world.passes = lambda command, tree: tree != {"a1", "b1"}
    told, start = [], world.start
    world.start = lambda progress: told.append(progress.attempt.feedback) or start(progress)
    assert world.run() == {"a": ("done", 1), "b": ("done", 1)}
    trees = [{"a1"}, {"a1", "b1"}, {"b1"}, {"a1", "b1", "b2"}]
    assert [tree for _, tree in world.ran] == trees
    [feedback] = filter(None, told)
    assert feedback.endswith("merged in, this fails:\nall is red")


@pytest.mark.parametrize("stop_at", range(22, 32))
def test_a_lost_race_spends_no_retry_wherever_the_run_is_stopped(stop_at):
    world = one_after_the_other(retries=0)
    world.passes = lambda command, tree: tree != {"a1", "b1"}
    world.stop_at = stop_at
    assert world.run()["b"] == ("pending", 0)
    world.stop_at = None
    assert world.run() == {"a": ("done", 1), "b": ("done", 1)}


def test_a_check_that_passed_before_a_turn_with_no_edit_still_counts_as_passed_alone():
    world = one_after_the_other(retries=0, review="reviewer")
    world.passes = lambda command, tree: tree != {"a1", "b1"}
    replies = {("b", Step.REVIEW, 1): "REQUEST_CHANGES", ("b", Step.WORK, 2): "DONE"}
    world.reply = lambda *turn: {"status": replies[turn]} if turn in replies else {}
    assert world.run() == {"a": ("done", 1), "b": ("done", 1)}
    assert [tree for _, tree in world.ran] == [{"a1"}, {"b1"}, {"a1", "b1"}, {"a1", "b1", "b3"}]


def test_with_no_check_the_verify_of_a_task_that_landed_meanwhile_keeps_counting():
    world = World(isolated("a", verify="va"), isolated("b"))
    world.passes = lambda command, tree: "b1" not in tree
    world.seconds = lambda task, step: 5 if task == "b" else 1
    assert world.run() == {"a": ("done", 1), "b": ("failed", 2)}
    assert (world.tips[-1], world.scheduler.progress["b"].reason) == ({"a1"}, "va is red")


def test_lost_races_spend_no_retry_and_at_most_two_turns_each():
    world = World(*(isolated(f"t{n}-") for n in range(20)), retries=0)
    world.clashes = lambda task, incoming: True
    assert set(world.run().values()) == {("done", 1)}
    assert max(world.turns.values()) == 3


def test_the_longest_chain_lands_first():
    world = World(isolated("a"), isolated("b"), isolated("x"), isolated("y", "x"))
    world.run()
    assert world.tips[1] == {"x1"}


@pytest.mark.parametrize(
    ("depends", "starts"), [(("x",), {"x": 0, "a": 3, "y": 10}), ((), dict.fromkeys("xay", 0))]
)
def test_only_a_longer_chain_gets_a_head_start(depends, starts):
    world = World(Task("a", "p"), Task("x", "p"), Task("y", "p", depends))
    world.head_start = 3
    world.run()
    began = {name: one.spans[0][0] - 1 for name, one in world.scheduler.progress.items()}
    assert began == starts


def rejects(times):
    def reply(task, step, turn):
        is_rejected = step is Step.REVIEW and turn <= times
        return {"status": "REQUEST_CHANGES", "reason": f"bug {turn}"} if is_rejected else {}

    return reply


@pytest.mark.parametrize(("rejections", "state"), [(2, "done"), (3, "failed")])
def test_findings_go_back_as_often_as_review_rounds_says(rejections, state):
    world = World(isolated("a"), review="reviewer", retries=0)
    world.reply = rejects(rejections)
    assert world.run() == {"a": (state, 1)}
    assert world.turns == {("a", Step.WORK): 3, ("a", Step.REVIEW): 3}
    assert len(world.tips) == (2 if state == "done" else 1)
    assert state == "done" or world.scheduler.progress["a"].reason.endswith("bug 3")


def test_a_mended_conflict_is_reviewed_again():
    world = World(isolated("a"), isolated("b"), review="reviewer")
    world.clashes = lambda task, incoming: True
    world.run()
    assert world.steps("b").endswith("review merge work save review merge advance remove")


@pytest.mark.parametrize("outcome", [Outcome.RETRY, Outcome.LIMITED])
def test_a_review_that_breaks_off_is_repeated_without_the_author(outcome):
    world = World(isolated("a"), review="reviewer")
    world.reply = lambda task, step, turn: (
        {"outcome": outcome} if (step, turn) == (Step.REVIEW, 1) else {}
    )
    assert world.run()["a"][0] == "done"
    assert world.turns == {("a", Step.WORK): 1, ("a", Step.REVIEW): 2}


def test_a_report_is_not_reviewed_and_a_diagnosis_need_not_mend_the_check():
    world = World(isolated("why"), isolated("fix", "why"), review="reviewer", check="all")
    world.reply = lambda task, step, turn: {"status": "CONFIRMED"} if task == "why" else {}
    world.passes = lambda command, tree: "fix1" in tree
    assert world.run() == {"why": ("done", 1), "fix": ("done", 1)}
    assert world.steps("why") == "prepare work save remove"


def test_a_claim_in_other_words_than_done_is_no_report():
    world = World(isolated("why"), isolated("fix", "why"), review="reviewer")
    world.reply = lambda task, step, turn: {"status": "SUCCESS"} if step.value == "work" else {}
    world.run()
    assert not world.scheduler.progress["why"].attempt.is_report


def test_a_failed_setup_stops_the_run_before_any_worker_and_spends_nothing():
    world = World(isolated("a"), isolated("b"), setup="install")
    world.passes = lambda command, tree: False
    assert world.run() == {"a": ("pending", 0), "b": ("pending", 0)}
    assert (world.turns, world.scheduler.closed.reason) == ({}, "install is red")


def test_a_worktree_whose_removal_breaks_is_named_and_the_run_ends():
    world = World(Task("a", "", isolation="worktree"))
    do, broke = world.do, events.Broke("a", Outcome.FATAL, "killed")
    world.do = lambda name, step, command: broke if step is Step.REMOVE else do(name, step, command)
    assert world.run() == {"a": ("done", 1)}
    assert world.scheduler.progress["a"].attempt.unmerged == ["/a"]


def test_a_refusal_stays_in_the_report_when_the_task_has_further_turns():
    world = World(Task("a", "", isolation="worktree", verify="test"))
    world.passes = lambda command, tree: len(tree) > 1
    world.reply = lambda task, step, turn: {"note": "refused make" if turn == 1 else ""}
    assert world.run() == {"a": ("done", 2)}
    assert world.scheduler.progress["a"].attempt.note == "refused make"


def test_a_timeout_does_not_count_the_wait_for_the_user():
    world = World(Task("slow", "p"), Task("asks", "p"), timeout=5, retries=0)
    world.asking = {"asks"}
    assert world.run() == {"slow": ("failed", 1), "asks": ("done", 1)}
    assert world.scheduler.progress["slow"].reason == "timed out after 5.0s"


def test_workers_are_stopped_together():
    world = World(*(Task(f"t{n}", "p") for n in range(8)), size=8)
    world.stop_at = 3
    assert set(world.run().values()) == {("pending", 0)}
    assert world.now <= 3 + 2 + 1


def test_a_shared_run_ends_with_its_check_and_the_verify_of_each_last_task():
    tasks = [Task("a", "p", verify="va"), Task("b", "p", ("a",), verify="vb")]
    world = World(*tasks, Task("c", "p", verify="vc"), check="all")
    world.passes = lambda command, tree: command != "vc" or world.now < 20
    assert set(world.run().values()) == {("done", 1)}
    assert [command for command, _ in world.ran] == ["va", "vc", "vb", "all", "vc"]
    assert world.scheduler.checkout.failures == ["vc is red"]
    assert not findings.is_success(world.scheduler)


@pytest.mark.parametrize(
    ("last", "objections"), [("qa", []), ("agentgen:qa", []), ("reviewer", ["first"])]
)
def test_an_objection_stands_until_the_same_role_passes_downstream(last, objections):
    tasks = [Task("first", "p", agent="qa"), Task("beside", "p", agent="qa")]
    world = World(*tasks, Task("fix", "p", ("first",)), Task("last", "p", ("fix",), agent=last))
    world.reply = lambda task, step, turn: {"status": "FAIL" if task == "first" else "PASS"}
    assert set(world.run().values()) == {("done", 1)}
    assert [one.task.id for one in findings.objections(world.scheduler)] == objections
    assert findings.is_success(world.scheduler) == (not objections)


def test_a_slot_number_is_unique_and_lasts_through_a_retry():
    world = World(*(isolated(name, verify="v") for name in "abc"), size=2)
    world.passes = lambda command, tree: tree != {"a1"}
    slots, start = set(), world.start
    world.start = lambda one: (one.slot and slots.add((one.task.id, one.slot)), start(one))[1]
    world.run()
    assert slots == {("a", 1), ("b", 2), ("c", 2)}


@pytest.mark.parametrize("review", ["reviewer", None])
@pytest.mark.parametrize("seed", range(60))
def test_with_kills_at_any_event_the_branch_passes_and_no_turn_is_lost(seed, review):
    rng = random.Random(seed)
    tasks = []
    for number in range(rng.randint(2, 8)):
        depends = rng.sample([task.id for task in tasks], min(number, rng.randint(0, 2)))
        tasks.append(isolated(f"t{number}-", *depends, verify=f"v{number}"))
    world = World(*tasks, check="all", review=review, size=rng.randint(1, 4), retries=2)

    def chance(*what):
        return random.Random(str((seed, *what))).random()

    world.passes = lambda command, tree: chance(command, sorted(tree)) > 0.15
    world.clashes = lambda task, incoming: chance(task, sorted(incoming)) < 0.3
    world.reply = lambda task, step, turn: rejects(chance(task, turn) < 0.3)(task, step, 1)
    world.seconds = lambda task, step: rng.randint(0, 6)
    states = None
    while not states or world.scheduler.needs_consent():
        world.events_to_live = rng.randint(3, 40)
        try:
            states = world.run()
        except Killed:
            states = None

    assert all(world.passes("all", tip) for tip in world.tips[1:])
    assert len(world.tips) == 1 or world.checked_fresh[-1] == ("final", world.tips[-1])
    replies = Counter(
        record["task"]
        for record in (json.loads(line) for _, line in world.journal)
        if (record["event"], record.get("outcome")) == ("replied", "done")
    )
    for name, (state, _) in states.items():
        attempt = world.scheduler.progress[name].attempt
        assert state in ("done", "failed", "skipped") and not attempt.worktree
        assert (f"{name}1" in world.tips[-1]) == (state == "done")
        assert attempt.is_approved or state != "done" or not review
        assert replies[name] == world.turns[name, Step.WORK] + world.turns[name, Step.REVIEW]
