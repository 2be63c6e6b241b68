"""The scheduler alone: events in, decisions out."""

import json
import random

import pytest

from agentgen.runtime.pool import events, globs
from agentgen.runtime.pool.events import Outcome
from agentgen.runtime.pool.scheduler import LONGEST_LIMIT, LONGEST_PAUSE, Scheduler
from agentgen.runtime.pool.settings import Settings
from agentgen.runtime.pool.task import Task


class Sim:
    def __init__(self, tasks, **settings):
        self.tasks, self.settings = tasks, Settings(**settings)
        self.scheduler, self.journal, self.now = Scheduler(tasks), [], 1.0
        self.open()

    def record(self, event):
        self.now += 0.001
        self.journal.append((self.now, json.dumps(events.encode(event))))
        return self.scheduler.apply(event, self.now)

    def open(self, **fields):
        self.record(events.Open(self.settings._asdict(), **fields))
        self.record(events.Begin("", events.Step.SNAPSHOT, phase=events.Phase.BASELINE))
        self.record(events.Snapshotted(""))

    def fill(self):
        started = []
        while task := self.scheduler.pick(self.now):
            self.record(events.Start(task.id))
            started.append(task.id)
        return started

    def end(self, name, kind="done", **fields):
        if kind == "error":
            progress = self.scheduler.progress[name]
            own = progress.task.retries
            has_retry = progress.failures < (self.settings.retries if own is None else own)
            kind = "retry" if has_retry else "failed"
        return self.record(events.End(name, Outcome(kind), "why", **fields))

    def crash(self):
        journal = [(at, events.decode(json.loads(line))) for at, line in self.journal]
        self.scheduler = Scheduler(self.tasks, journal)
        self.open()


def graph(**depends):
    return [Task(name, "p", tuple(after.split())) for name, after in depends.items()]


def test_the_longest_chain_starts_first_and_a_freed_slot_is_filled_at_once():
    sim = Sim(graph(a="", b="", c="", x="", y="x", z="y"), size=2)
    assert sim.fill() == ["x", "a"]
    sim.end("a")
    assert sim.fill() == ["b"]
    sim.end("x")
    assert sim.fill() == ["y"]


def test_one_end_can_fill_many_slots():
    sim = Sim(graph(root="", a="root", b="root", c="root"))
    sim.fill()
    sim.end("root")
    assert sim.fill() == ["a", "b", "c"]


def test_a_failure_skips_what_depends_on_it_after_the_retries():
    sim = Sim(graph(a="", b="a", c="b other", other=""))
    sim.fill()
    assert (sim.end("a", "error"), sim.fill()) == ([], ["a"])
    assert sim.end("a", "error") == ["b", "c"]
    sim.end("other")
    assert (sim.fill(), sim.scheduler.is_over()) == ([], True)
    sim.open(retry_failed=True)
    assert sim.fill() == ["a"]


def test_it_halts_above_half_failed_and_asks_only_once():
    sim = Sim(graph(**dict.fromkeys("abcdef", "")), size=1, retries=0)
    for name in "abcd":
        assert sim.fill() == [name]
        sim.end(name, "error")
    assert (sim.fill(), sim.scheduler.needs_consent()) == ([], True)
    sim.open()
    sim.end(sim.fill()[0], "error")
    assert sim.fill() == ["f"]


def test_limits_double_one_pause_for_the_whole_pool_and_spend_no_retry():
    sim = Sim(graph(a="", b="", c=""), size=2, retries=0, backoff=10)
    pauses = []
    while not sim.scheduler.halt():
        assert sim.fill() == ["a", "b"]
        sim.end("a", "limited")
        sim.end("b", "limited")
        assert sim.fill() == []
        pauses.append(round(sim.scheduler.paused_until - sim.now))
        sim.now = sim.scheduler.paused_until
    assert (pauses[:3], max(pauses)) == ([10, 20, 40], LONGEST_PAUSE)
    assert LONGEST_LIMIT < sim.now < LONGEST_LIMIT + 3 * LONGEST_PAUSE
    assert sim.scheduler.counts["pending"] == 3


def test_a_limit_is_waited_out_to_its_reset_unless_that_is_far_off():
    sim = Sim(graph(a="", b=""))
    sim.fill()
    sim.end("a", "limited")
    sim.end("b", "limited", resets_at=4000)
    assert (sim.scheduler.pick(3999), sim.scheduler.halt()) == (None, "")
    sim.now = 4000
    assert sim.fill() == ["a", "b"]
    sim.end("a", "limited", resets_at=4000 + 48 * 3600)
    assert sim.scheduler.halt() == "the limit resets in 48 hours: why"


def test_the_time_between_stop_and_resume_is_not_counted():
    sim = Sim(graph(a=""))
    sim.fill()
    sim.now += 50_000
    sim.open()
    sim.now += 3
    sim.end("a")
    ((start, end),) = sim.scheduler.progress["a"].spans
    assert round(end - start) == round(end - sim.scheduler.opened) == 3


def test_a_task_held_back_by_files_lets_others_pass():
    files = {"a": ("src/**",), "b": ("src/x.py",), "c": ("docs/*.md",)}
    sim = Sim([Task(name, "p", files=files[name]) for name in files])
    assert sim.fill() == ["a", "c"]
    sim.end("a")
    assert sim.fill() == ["b"]


def test_a_long_queue_for_one_file_is_not_read_again_at_each_end(monkeypatch):
    compared = []
    monkeypatch.setattr(globs, "overlap", lambda a, b: compared.append(a) or a == b)
    sim = Sim([Task(f"t{n}", "p", files=(f"own{n}", "shared")) for n in range(1000)])
    while started := sim.fill():
        sim.end(*started)
    assert sim.scheduler.counts["done"] == 1000
    assert len(compared) < 20_000


@pytest.mark.parametrize("seed", range(150))
def test_random_graphs_failures_and_crashes(seed):
    rng = random.Random(seed)
    tasks = []
    for n in range(rng.randint(1, 40)):
        depends = rng.sample([task.id for task in tasks], min(n, rng.randint(0, 3)))
        files = rng.sample("uvwxyz", rng.choice([0, 0, 1, 2]))
        retries = rng.choice([None, 0, 2])
        tasks.append(Task(f"t{n}", "p", tuple(depends), retries=retries, files=tuple(files)))
    rng.shuffle(tasks)
    by_id, size = {task.id: task for task in tasks}, rng.randint(1, 6)
    sim = Sim(tasks, size=size)
    running, done, errors = set(), set(), dict.fromkeys(by_id, 0)

    def is_failed(name):
        return errors[name] > (1 if by_id[name].retries is None else by_id[name].retries)

    def can_start(name):
        held = {glob for other in running for glob in by_id[other].files}
        is_open = name not in running | done and not is_failed(name)
        return is_open and done >= set(by_id[name].depends) and held.isdisjoint(by_id[name].files)

    while True:
        for name in sim.fill():
            assert can_start(name)
            running.add(name)
        assert len(running) <= size
        is_held = sim.scheduler.halt() or sim.now < sim.scheduler.paused_until
        assert is_held or len(running) == size or not any(map(can_start, by_id))
        if not running and not is_held:
            break
        if not running or rng.random() < 0.1:
            sim.crash()
            assert set(sim.scheduler.running) == running
            continue
        name = rng.choice(sorted(running))
        kind = rng.choices(["done", "error", "interrupted", "limited", "fatal"], [12, 5, 1, 1, 1])[
            0
        ]
        sim.end(name, kind)
        running.remove(name)
        errors[name] += kind == "error"
        done |= {name} if kind == "done" else set()

    assert sim.scheduler.is_over()
    for name, progress in sim.scheduler.progress.items():
        expected = "done" if name in done else "failed" if is_failed(name) else "skipped"
        assert (progress.state, progress.attempts) == (expected, errors[name] + (name in done))
    assert sum(sim.scheduler.counts[one] for one in ("done", "failed", "skipped")) == len(tasks)


def test_many_tasks_behind_one_broad_glob_are_each_looked_at_a_few_times(monkeypatch):
    tasks = [Task("all", "x", files=("src/**",))]
    tasks += [Task(str(n), "x", files=(f"src/{n}.py",)) for n in range(400)]
    looks, overlap = [], globs.overlap
    monkeypatch.setattr(globs, "overlap", lambda *pair: looks.append(pair) or overlap(*pair))
    scheduler = Scheduler(tasks)
    while not scheduler.is_over():
        while picked := scheduler.pick(0):
            scheduler.apply(events.Start(picked.id), 0)
        scheduler.apply(events.End(next(iter(scheduler.running)), Outcome.DONE), 0)
    assert len(looks) < 20 * len(tasks)
