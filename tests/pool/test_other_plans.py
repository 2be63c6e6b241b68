"""Other tools' plans are read as their authors meant them, or refused."""

import json
import random
import sys

import pytest

from agentgen.runtime.pool import plans


def shape(plan):
    assert plan.problems == []
    return {one.id: " ".join(one.depends) for one in plan.tasks}


def test_spec_kit(load):
    plan = load("""\
# Tasks: Shop
- **[P]**: Can run in parallel
## Phase 1: Setup
- [x] T001 Create the project
- [ ] T002 [P] Configure linting in pyproject.toml
- [ ] T003 [P] Add CI
## Phase 2: Story
### Tests
- [ ] T004 [P] [US1] Test the cart in `tests/test_cart.py`.
- [~] T005 [P] [US1] Dropped
### Implementation
- [ ] T006 [P] [US1] Cart in src/cart.py
- [ ] T007 [P] [US1] Totals in src/cart.py (depends on T001, T006)
- [ ] T008 [US1] Wire it up
  - with a detail
```
- [ ] T999 only an example
```
## Review checklist
- [ ] Every task names a file
""")
    assert shape(plan) == {
        "T002": "",
        "T003": "",
        "T004": "T002 T003",
        "T006": "T004",
        "T007": "T004 T006",
        "T008": "T007",
    }
    files = [one.files for one in plan.tasks]
    assert files[:4] == [("pyproject.toml",), (), ("tests/test_cart.py",), ("src/cart.py",)]
    assert "with a detail\n```\n- [ ] T999" in plan.tasks[-1].prompt
    assert "Section: Tasks: Shop > Phase 2: Story" in plan.tasks[-1].prompt
    assert plan.notes[-2:] == [
        "Left out 1 finished: T001.",
        "Left out 1 dropped: T005.",
    ]


def test_a_checklist_keeps_its_order_and_its_numbers(load):
    text = "# To do\n- [ ] one\n  - [ ] part\n- [X] two\n* [] three\n- [a](link)\n1. [ ] four\n"
    plan = load(text)
    assert shape(plan) == {"task-1": "", "task-3": "task-1", "task-4": "task-3"}
    assert plan.tasks[0].prompt.startswith("one\n  - [ ] part\n")
    assert shape(load("- [ ] 1.1 a\n- [ ] 2.1 b\n")) == {"1.1": "", "2.1": "1.1"}
    assert shape(load("- [x] all done\n")) == {}


def test_a_plan_in_sections(load):
    plan = load("""\
# Plan
### Task 1: Old
- [x] Step 1
### Task 2: Model
Dependencies: requests 2.31
Prompt: the user for a name.
- [x] Step 1
- [ ] Step 2
#### Notes
```md
### Task 9: an example
```
### Task 3: Docs
**Depends on:** none
### Task 4: Join
### Task 5: Ship
**Depends on:** Tasks 1-3 (for API v2)
### Task 6: Shipped ✅
## Appendix
Not part of a task.
""")
    assert shape(plan) == {
        "task-2": "",
        "task-3": "",
        "task-4": "task-2 task-3",
        "task-5": "task-2 task-3",
    }
    assert "### Task 9: an example" in plan.tasks[0].prompt


def test_task_master(load):
    def item(number, status, *dependencies, **more):
        fields = {"id": number, "title": f"Title {number}", "status": status}
        return fields | {"dependencies": dependencies, **more}

    parts = [item(1, "done", details="old part"), item(2, "pending", details="new part")]
    master = [
        item(1, "done"),
        item(2, "in-progress", 1, subtasks=parts, testStrategy="Run it"),
        item(3, "pending", "2.2"),
        item(4, "deferred"),
        item(5, "pending", 4),
    ]
    text = json.dumps({"master": {"tasks": master}, "Next": {"tasks": [item(7, "pending")]}})
    plan = load(text, "tasks/tasks.json")
    assert shape(plan) == {"2": "", "3": "2"}
    prompt = plan.tasks[0].prompt
    assert ("new part" in prompt, "Run it" in prompt, "old part" in prompt) == (True, True, False)
    assert shape(load(json.dumps({"tasks": master}))) == shape(plan)
    assert shape(load(text, tag="Next")) == {"7": ""}
    assert load(text, tag="nope").problems[0].code == "unknown-tag"
    load('{"currentTag": "Next"}', "state.json")
    assert shape(load(text, "tasks/tasks.json")) == {"7": ""}


@pytest.mark.parametrize(
    "text",
    [
        "### Task 1: States\n- status: completed | pending\n- [ ] Add them\n",
        "### Task 1: Show ✅ beside `[x]` boxes\n- [ ] Add it\n",
        "## Task 1: All\n### One\nStatus: done\n### Two\nOpen.\n",
        "- [x] Backend\n  - [ ] migration\n",
        "# Plan\nDependencies: python 3.12\n\n- [ ] Build\n\n## Notes\n- Prompt: keep it short\n",
    ],
)
def test_an_open_task_is_not_left_out(load, text):
    plan = load(text)
    assert (plan.problems, [one.id for one in plan.tasks]) == ([], ["task-1"])


CRITERIA = "Done when:\n- [ ] it builds\n- [ ] it is fast\n"
WAVES = '\n## Graph\n```json\n{"waves": [{"tasks": ["1.1", "3.1"]}, {"tasks": ["1.2"]}]}\n```\n'


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        ("Task {}: Work", "task-1 task-2"),
        ("Task{} - Work", "task-1 task-2"),
        ("🔧 **Step {}.** Work", "step-1 step-2"),
        ("US-00{}: Work", "US-001 US-002"),
        ("[T00{}] Work", "T001 T002"),
        ("U{}. Work", "U1 U2"),
        ("Phase {}: Work", "phase-1 phase-2"),
        ("1.{} Work", "1.1 1.2"),
        ("Tarea {}: Work", "tarea-1 tarea-2"),
    ],
)
def test_sections_with_any_style_of_id_are_the_tasks(load, typed, ids):
    plan = load(
        "# Plan\n" + "".join(f"## {typed.format(n)}\nText {n}.\n{CRITERIA}" for n in (1, 2))
    )
    first, second = ids.split()
    assert shape(plan) == {first: "", second: first}
    assert [task.title for task in plan.tasks] == ["Work", "Work"]
    assert f"Text 2.\n{CRITERIA}" in plan.tasks[1].prompt


READINGS = {
    "phases that list boxes": (
        "## Phase 1\n- [ ] a\n- [ ] b\n## Phase 2\n- [ ] c\n## Success criteria\n- [ ] fast\n",
        {"task-1": "", "task-2": "task-1", "task-3": "task-2"},
    ),
    "an empty phase": ("## Phase 1\nNo setup is needed.\n## Phase 2\n- [ ] T001 a\n", {"T001": ""}),
    "phases of prose": (
        "# Plan\n## Stage 1\nA.\n## Stage 2\nB.\n",
        {"stage-1": "", "stage-2": "stage-1"},
    ),
    "a phase of checks": ("## Phase 3: Verification\n- [ ] Task: run it\n", {"task-1": ""}),
    "tasks in each phase": (
        "".join(f"## {name}\n### Tasks\n- [x] a\n" for name in "ABC") + "- [ ] b\n",
        {"task-4": ""},
    ),
    "an empty list": ("## Pending\n- [ ] None\n", {}),
    "a lone story": ("## Stories\n### US-001: A\n- [ ] it works\n", {"US-001": ""}),
    "a star after the number": ("- [ ] 1.1 a\n- [ ] 1.2* b\n", {"1.1": ""}),
    "criteria with ids": ("- [ ] T001 a\n## Success criteria\n- [ ] SC-001 b\n", {"T001": ""}),
    "stories that list ids": (
        "## US1: Cart\n- [ ] T001 a\n## US2: Pay\n- [ ] T002 b\n",
        {"T001": "", "T002": "T001"},
    ),
    "a title with an id": (
        "# Step 2: plan\n## Step 1\nA.\n## Step 2\nB.\n",
        {"step-1": "", "step-2": "step-1"},
    ),
    "a word that is no id": (
        "## UTF-8 support\n- [ ] a\n- [ ] SHA-1 too\n",
        {"task-1": "", "task-2": "task-1"},
    ),
    "boxes that head their text": (
        "- [ ] **Unit 1: A**\n\n**Verification:**\n- it runs\n\n"
        "- [ ] **Unit 2: B**\n\n**Dependencies:** None\n",
        {"unit-1": "", "unit-2": ""},
    ),
    "groups": (
        "- [ ] 1. A\n- [ ] 1.1 a\n- [x] 2. B\n  - [ ] 2.1 b\n  - [ ]* 2.2 c\n- [ ] 3. C\n",
        {"1.1": "", "2.1": "1.1", "3": "2.1"},
    ),
    "a group with work of its own": ("- [ ] 1. A\n  - Write it\n- [ ] 1.1 Test it\n", {"1": ""}),
    "an optional group": ("- [ ]* 1. A\n  - [ ] 1.1 a\n- [ ] 2. B\n", {"2": ""}),
    "started and queued": ("- [-] 1. A\n- [~] 2. B\n- [/] 3. C\n", {"1": "", "2": "1", "3": "2"}),
    "waves and a checkpoint": (
        "- [ ] 1. A\n  - [ ] 1.1 a\n  - [ ] 1.2 b\n- [ ] 2. Check\n- [ ] 3. C\n  - [ ] 3.1 c\n"
        + WAVES,
        {"1.1": "", "1.2": "1.1 3.1", "2": "1.2", "3.1": ""},
    ),
    "parallel marks end with their group": (
        "- [ ] 1. A\n- [ ] 1.1 (P) a\n- [ ] 1.2 (P) b\n- [ ] 2. B\n- [ ] 2.1 (P) c\n",
        {"1.1": "", "1.2": "", "2.1": "1.1 1.2"},
    ),
    "a dependency among parallel items": (
        "- [ ] 1.1 (P) a\n- [ ] 1.2 (P) b\n  - _Depends: 1.1_\n",
        {"1.1": "", "1.2": "1.1"},
    ),
    "a range": (
        "- [ ] T001 [P] a\n- [ ] T002 [P] b\n- [ ] T003 [P] c\n"
        "- [ ] T004 [P] (depends on T001-T003)\n",
        {"T001": "", "T002": "", "T003": "", "T004": "T001 T002 T003"},
    ),
    "a list of dependencies": (
        "## Task 1\n**Depends on:**\n- Task 2\n## Task 2\nDepends on: none\n",
        {"task-1": "task-2", "task-2": ""},
    ),
    "different files are no reason to run together": (
        "## Task 1\nFiles: a.py\n## Task 2\nFiles: b.py\n",
        {"task-1": "", "task-2": "task-1"},
    ),
    "future work": ("## Now\n- [ ] a\n## Future ideas\n- [ ] b\n", {"task-1": ""}),
    "a plan called future work": ("# Future work\n- [ ] a\n", {"task-1": ""}),
    "what waits for a deferred task": (
        "## Task 1 (deferred)\n## Task 2\nDepends on: Task 1\n## Task 3\nDepends on: none\n",
        {"task-3": ""},
    ),
    "a finished plan with fields": ("## Setup\n- [x] T-01 a\n  - **Depends on**: nothing\n", {}),
    "a finished plan without boxes": (
        "---\nstatus: completed\n---\n## Units\n### U1. A\n### U2. B\n",
        {},
    ),
    "a quoted file with a code block": (
        "### Task 1\n```markdown\n```sh\n# Install\n```\n## Usage\n```\n### Task 2\n",
        {"task-1": "", "task-2": "task-1"},
    ),
}


@pytest.mark.parametrize("name", READINGS)
def test_the_reading(load, name):
    text, expected = READINGS[name]
    assert shape(load(text)) == expected
    assert shape(load(text.replace(" ", "\xa0"))) == expected


@pytest.mark.parametrize(
    ("stated", "depends"),
    [
        ("Task 1", "task-1"),
        ("T1 and T2 (for task 3's sake)", "task-1 task-2"),
        ("1, 2", "task-1 task-2"),
        ("Task 1 | **Blocks:** Task 3", "task-1"),
        ("Task 1; can run in parallel with Task 2", "task-1 task-2 task-3"),
        ("Phase 1", "task-1 task-2 task-3"),
        ("Task 1 and all the earlier ones", "task-1 task-2 task-3"),
        ("2 new tables", "task-1 task-2 task-3"),
        ("the schema", "task-1 task-2 task-3"),
    ],
)
def test_only_an_understood_dependency_replaces_the_order(load, stated, depends):
    free = "### Task {}\nDepends on: none\n".format
    text = (
        f"## Phase 1\n{free(1)}{free(2)}## Phase 2\n{free(3)}### Task 4\n**Depends on:** {stated}\n"
    )
    assert shape(load(text))["task-4"] == depends


@pytest.mark.parametrize(
    ("title", "is_run"),
    [
        ("~~Remove the cache~~", False),
        ("~~Remove the cache~~ - too risky", False),
        ("Remove the cache (won’t do)", False),
        ("WONTFIX: remove the cache", False),
        ("Remove the cache — DEFERRED to v2", False),
        ("~~Remove~~ Shrink the cache", True),
        ("Show cancelled orders", True),
        ("Add the states (cancelled, paid)", True),
        ("Skip empty lines", True),
        ("Print `(skipped)`", True),
    ],
)
def test_a_word_leaves_an_item_out_only_where_it_is_set_apart(load, title, is_run):
    assert len(shape(load(f"- [ ] {title}\n"))) == is_run


REFUSALS = {
    "criteria alone": ("## Steps\n1. Do it.\n## Acceptance criteria\n- [ ] fast\n", None),
    "steps beside boxes": ("## Steps\n1. Do it.\n## Testing\n- [ ] fast\n", 1),
    "boxes that may be checks": ("## Work\n- [ ] a\n## Verification\n- [ ] passes\n", 4),
    "a box outside the sections": ("## Task 1\nA.\n## Rest\n- [ ] b\n", 4),
    "a section between tasks": ("## Task 1\nA.\n## Migrate\nB.\n## Task 2\nC.\n", 3),
    "a section after the steps": ("## Steps\n### Step 1\nA.\n### Update docs\nB.\n", 4),
    "a phase without boxes": ("## Phase 1\n- [ ] a\n## Phase 2\n- Deploy it\n", 3),
    "an item without a box": ("- [ ] T001 a\n- T002 b\n- [ ] T003 c\n", 2),
    "tasks in bold": ("**Task 1: A**\n- [ ] step\n", 1),
    "a task behind a stray fence": ("## Task 1\n```\n## Task 2\n```\n## Task 3\n", 3),
    "two styles of id": ("# Plan\n## R1: a\nA.\n## R2: b\nB.\n## U1: c\nC.\n", 6),
    "an unexplained mark": ("- [ ] a\n- [-] b\n", 2),
    "finished but open": ("# Plan\n**Status:** Complete\n- [ ] a\n", 3),
    "steps that start again": ("## A\n- [ ] Step 1: a\n## B\n- [ ] Step 1: b\n", 4),
    "waves of other tasks": ("- [ ] 1.1 a\n- [ ] 1.2 b\n" + WAVES, 6),
    "an unknown dependency": ("## Task 1\nDepends on: Task 7\n", 1),
    "phases beside boxes": ("## Plan\n### Phase 1\nA.\n### Phase 2\nB.\n## Next\n- [ ] c\n", 2),
    "phases beside ids": ("## Tasks\n### FIX-1\n### FIX-2\n## B\n### Phase 1\nGo.\n", 5),
    "steps of a flow": ("## Sign-up\n### Step 1\nThe user types.\n### Step 2\nWe mail.\n", None),
    "spec-kit's design": ("# Plan\n## Constitution Check\n## Phase 0\nA.\n## Phase 1\nB.\n", None),
    "priorities": ("## Proposals\n### P1 - Critical\nA.\n### P2 - Important\nB.\n", None),
    "a list of progress": ("- [x] Task 1\n- [x] Task 2\n## Task 1\nA.\n## Task 2\nB.\n", 3),
    "boxes that sum up phases": ("## Phase 1\n- [ ] a\n## Progress\n- [ ] Phase 1: all\n", 4),
    "boxes in a repeated field": ("## A\n### Points\n- [ ] a\n" * 3, 3),
    "plain boxes beside ids": ("- [x] T001 a\n## Quality\n- [ ] All links work\n", 3),
    "a task cut short": (
        "# P\n## Phase 1\n### Task 1\n## Usage\nRun.\n## Phase 2\n### Task 2\n",
        4,
    ),
    "a lone phase": ("## Log\n### Phase 1\nIt went well.\n", None),
    "a table of progress": ("| 1 | A | ✅ Done |\n| 2 | B | Open |\n## Task 1\n## Task 2\n", 3),
    "chapters": ("## 1. Overview\nA.\n## 2. Design\nB.\n", None),
    "other JSON": ('{"issues": [{"id": "a", "status": "open"}]}', None),
    "an unknown status": ('{"tasks": [{"id": 1, "title": "A", "status": "parked"}]}', 1),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_doubtful_plan_is_refused_and_names_draft(load, name):
    text, line = REFUSALS[name]
    plan = load(text)
    (problem,) = plan.problems
    assert (problem.line, plans.needs_draft(plan)) == (line, True)
    assert f"`agentgen pool draft {plan.path}`" in problem.message


def test_the_rules_reach_every_worker_and_a_phase_only_its_own(load):
    plan = load(
        "# Plan\nUse tabs.\n## Phase 1\nOnly the API.\n- [ ] T001 a\n\n"
        "**Done when:**\n- [ ] quick\n"
        "## Phase 2\n- [ ] T002 b\n## Constraints\nNo floats.\n## History\nWe tried.\n"
    )
    first, second = (task.prompt for task in plan.tasks)
    assert ("Use tabs." in plan.rules, "No floats." in plan.rules) == (True, True)
    assert ("Only the API." in first, "quick" in first) == (True, True)
    for words in ("Only the API.", "quick", "We tried."):
        assert words not in second + plan.rules


def test_rules_are_plan_wide_though_the_first_task_is_below_their_heading(load):
    assert "No floats." in load("## Rules\nNo floats.\n### Task 1\n## Then\n### Task 2\n").rules


def test_a_long_preface_does_not_push_out_the_rules(load):
    rules = load("# Plan\n" + "Background.\n" * 5000 + "## Rules\nNo floats.\n## Task 1\n").rules
    assert (len(rules) < 8500, rules.endswith("No floats.")) == (True, True)


def test_a_file_list_becomes_files(load):
    plan = load(
        "## Task 1\n**Files:**\n- Create: `a/b.py` (like c.py)\n- Modify: `d.ts:10-20`\n\n"
        "- [ ] Read `e.py`\n## Task 2\n- **Files:** docs/*.md, /etc/hosts.txt\n- Like `f.py`\n"
    )
    assert [task.files for task in plan.tasks] == [("a/b.py", "d.ts"), ("docs/*.md",)]


def test_an_optional_step_is_not_in_the_prompt(load):
    (task,) = load("- [ ] 1. A\n  - Write it\n  - [ ]* 1.1 Fuzz it\n    - a lot\n").tasks
    assert task.prompt.startswith("1. A\n  - Write it\n\nThis is task 1 ")


def test_a_ticked_item_with_an_open_step_keeps_its_tick(load):
    (task,) = load("- [x] Backend\n  - [ ] Migration\n").tasks
    assert task.prompt.startswith("- [x] Backend\n  - [ ] Migration\n")


def test_a_prompt_names_the_plan_from_the_projects_root(load, tmp_path, monkeypatch):
    load("- [ ] a\n", "docs/plan.md")
    (tmp_path / "agentgen.toml").touch()
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path / "docs")
    assert "of the plan in docs/plan.md," in plans.load("plan.md").tasks[0].prompt


def entry(number, status="pending", *dependencies, **more):
    return {"id": number, "title": "T", "status": status, "dependencies": dependencies, **more}


def test_task_master_holds_what_is_blocked_or_in_review(load):
    tasks = [entry(1, "blocked"), entry(2, "review"), entry(3, "pending", 2), entry(4)]
    plan = load(json.dumps({"tasks": tasks}))
    assert shape(plan) == {"4": ""}
    assert plan.notes == ["Left out 2 on hold: 1, 2.", "Left out 1 waiting for what is on hold: 3."]


def test_a_subtasks_dependency_is_its_tasks(load):
    parts = [entry(1, "pending", 3, "1.2"), entry(2, "pending", "2.1"), entry(3, "done", "3.1")]
    tasks = [entry(1, subtasks=parts), entry(2), entry(3)]
    assert shape(load(json.dumps({"tasks": tasks}))) == {"1": "2", "2": "", "3": ""}


def test_ralphs_stories_run_by_priority(load):
    stories = [
        {"id": "B", "title": "b", "priority": 3, "passes": False, "acceptanceCriteria": ["Quick"]},
        {"id": "A", "title": "a", "priority": 2, "passes": False},
        {"id": "C", "title": "c", "priority": 1, "passes": True},
    ]
    plan = load(json.dumps({"userStories": stories}))
    assert (shape(plan), "- Quick" in plan.tasks[1].prompt) == ({"A": "", "B": "A"}, True)


def test_any_mix_of_lines_is_read_or_refused():
    samples = [text for text, _ in (*READINGS.values(), *REFUSALS.values())]
    lines = [line for text in samples for line in text.split("\n")]
    lines += ["- prompt: |", "  - agent: qa", "<!--", "-->", "\t- [ ] 1.1 x", "- [x]", "#"]
    chance = random.Random(1)
    for _ in range(500):
        plan = plans.load_text("\n".join(chance.choices(lines, k=chance.randint(1, 9))), "p.md")
        assert plan.problems or plan.tasks or plan.notes


@pytest.mark.parametrize(
    "make",
    [
        lambda n: "# P\n" + "Prose.\n" * n + "- [ ] a\n" * n,
        lambda n: "".join(f"## Task {k} [P]\nDepends on: none\n## Notes\n" for k in range(n)),
        lambda n: "## Task 1\n" + "- Files:\n" * n + "- [ ] a\n" * n,
        lambda n: "".join(
            f"- [ ] {k // 9}.{k % 9} a\nDone when:\n- [ ] b\n\nC.\n" for k in range(n)
        ),
    ],
)
def test_the_work_grows_no_faster_than_the_file(make):
    def calls(text):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            plans.load_text(text, "plan.md")
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(make(400)) < 4.5 * calls(make(100))
