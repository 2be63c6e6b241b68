"""Marking finished tasks in a plan changes those marks and no other byte."""

import pytest

from agentgen.runtime.errors import UserError
from agentgen.runtime.pool import plans

# In each plan, «before|after» is what ticking the first open task changes.
PLANS = [
    "# Plän  \n\n- [x] old\n* [« |x»] one [ ]\n  - [«|x»] part\n- [ ] two",
    "## Phase 1\n- [« |x»] T001 [P] a\n- [ ] T002 b\n",
    "- [« |x»] 1. A\n  - [«-|x»] 1.1 a\n  - [ ]* 1.2 b\n- [ ] 2. B\n",
    "- [ ] 1. A\n- [« |x»] 1.1 a\n- [ ] 1.2 b\n",
    "### Task 1\n- [« |x»] a\n```\n- [ ] example\n```\n- [ ] ~~b~~\n### Task 2\n- [ ] c\n",
    "### Task 1\n**Status:** «In progress|done»\n### Task 2\n**Status:** pending\n",
    "## [« |x»] Task 1\n## Task 2\n",
    '{"tasks":[{"id":1,"title":"é \\"status\\": \\"x\\"","subtasks":[\n'
    '{"id":1,"title":"a","status":'
    '«"pending"|"done"»},{"id":2,"title":"b","status":"deferred"}],\n'
    '"status" : «"pending"|"done"»},'
    '{"id":2,"title":"B","status":"pending"}]}',
    '{"userStories": [\n{"id": "A", "title": "a", "passes": «false|true»}]}\n',
]


def sides(marked):
    parts = marked.replace("»", "«").split("«")
    return [
        "".join(p.split("|")[side] if n % 2 else p for n, p in enumerate(parts)) for side in (0, 1)
    ]


@pytest.mark.parametrize("marked", PLANS)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_marks_change(load, tmp_path, marked, start, newline):
    before, after = ((start + text.replace("\n", newline)).encode() for text in sides(marked))
    plan = load(before)
    for _ in range(2):
        assert plans.tick(plan.path, plan.tasks[:1]) == []
        assert (tmp_path / "tasks.md").read_bytes() == after
    assert [task.id for task in plans.load(plan.path).tasks] == [t.id for t in plan.tasks[1:]]


def test_a_plan_that_was_edited_meanwhile(load, tmp_path):
    plan = load("- [ ] one\n- [ ] two\n")
    load("- [ ] new\n- [ ] one\n- [ ] two, and more\n")
    said = f'Task "task-2" is no longer in {plan.path} as it was run.'
    assert plans.tick(plan.path, plan.tasks) == [said]
    assert (tmp_path / "tasks.md").read_text() == "- [ ] new\n- [x] one\n- [ ] two, and more\n"


def test_a_task_with_no_mark_is_named(load):
    plan = load("## Task 1\nGo.\n")
    said = f'Task "task-1" has no box or status to mark in {plan.path}.'
    assert plans.tick(plan.path, plan.tasks) == [said]


def test_a_link_and_the_mode_are_kept(load, tmp_path):
    plan = load("- [ ] one\n", "plans/real.md")
    real, link = tmp_path / "plans/real.md", tmp_path / "link.md"
    real.chmod(0o640)
    link.symlink_to(real)
    plans.tick(str(link), plan.tasks)
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert (real.read_text(), list(real.parent.iterdir())) == ("- [x] one\n", [real])


def test_a_missing_plan_is_an_error(tmp_path):
    with pytest.raises(UserError, match="cannot tick .* No such file"):
        plans.tick(str(tmp_path / "gone.md"), [])
