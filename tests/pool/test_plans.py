"""Our own task files, as people type them."""

import json
import unicodedata

import jsonschema
import pytest

from agentgen.files import read_bundled
from agentgen.runtime.pool.plans.fields import TASK_FIELDS
from agentgen.runtime.pool.task import Task
from pool.support import pool, task, write_tasks

CLEAN = """\
### api
- depends: (none)
- prompt: |
    Add the endpoint.

### 검토 two
- depends: api
- agent: reviewer
- prompt: |
    Review it.
"""
TASKS = [Task("api", "Add the endpoint."), Task("검토 two", "Review it.", ("api",), "reviewer")]
AS_JSON = json.dumps({"tasks": [one._asdict() for one in TASKS]}, indent=1)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("    ", "\t"),
        CLEAN.replace("    ", ""),
        CLEAN.replace(" ", "\u00a0"),
        "# Sprint\n\nSome prose.\n\n- Owner: me\n\n### Background\nWords.\n\n## Tasks\n" + CLEAN,
        "### Background\nWords.\n- Review: Friday\n" + CLEAN,
        "# Sprint\n- [ ] Ask Kim\n" + CLEAN.replace("prompt", "Prompt"),
        CLEAN + "\n---\n\n## Notes\nNot a task.\n",
        CLEAN + "<!--\n### old\n- prompt: gone\n-->\n",
        CLEAN.replace("###", "##"),
        CLEAN.replace("depends", "Depends On").replace("prompt", "PROMPT"),
        CLEAN.replace("- depends:", "* **depends:**").replace("- prompt:", "- **prompt**:"),
        CLEAN.replace("(none)", "").replace(": api", ": [`api`]"),
        CLEAN.replace("(none)", "[]").replace(": api", ":\n  - api"),
        CLEAN.replace("- depends: (none)\n", "").replace(": api", ': "api", api,'),
        CLEAN.replace("|\n    ", ""),
        CLEAN.replace("- prompt: |\n    ", "\n"),
        unicodedata.normalize("NFD", CLEAN),
        AS_JSON,
        "\ufeff" + AS_JSON.replace('"depends"', '"dependsOn"').replace('"tasks"', '"Tasks"'),
        json.dumps(json.loads(AS_JSON)["tasks"]),
    ],
)
def test_each_spelling_gives_the_same_tasks(load, text):
    plan = load(text)
    spaced = [one._replace(prompt=one.prompt.replace("\u00a0", " ")) for one in plan.tasks]
    assert (plan.problems, spaced) == ([], TASKS)


@pytest.mark.parametrize(
    ("typed", "prompt"),
    [
        ("|\n    One.\n\n    ### Two\n    - depends: x\n", "One.\n\n### Two\n- depends: x"),
        ("|\n    ```\n    never closed\n      deeper\n", "```\nnever closed\n  deeper"),
        ("|\n```md\n### x\n- prompt: y\n    z\n```\n", "```md\n### x\n- prompt: y\n    z\n```"),
        ("|\nDo:\n- note: this\n#### Detail\nmore\n", "Do:\n- note: this\n#### Detail\nmore"),
        ("A wrapped\nline: here.\n", "A wrapped\nline: here."),
        ('"Quoted: yes"\n', "Quoted: yes"),
        ("|\n    Run:\n```py\nif x:\n    y\n```\n", "Run:\n```py\nif x:\n    y\n```"),
    ],
)
def test_a_prompt_keeps_what_looks_like_structure(load, typed, prompt):
    plan = load(f"### a\n- prompt: {typed}\n### b\n- prompt: next\n")
    assert (plan.problems, plan.tasks) == ([], [Task("a", prompt), Task("b", "next")])


def test_every_field_in_markdown(load):
    fields = "- timeout: 10m\n- retries: 0\n- verify: `make test`\n- isolation: Worktree\n"
    plan = load(f"### a\n- prompt: p\n{fields}- files: src/*.{{a,b}}, `docs/`\n- model: opus\n")
    files = ("src/*.{a,b}", "docs/")
    assert plan.tasks == [Task("a", "p", (), None, "opus", 600, 0, "make test", files, "worktree")]


def test_all_problems_come_at_once_with_their_lines(load):
    text = """\
### api
- depends: review
- prompt: one
### review
- depends: ship, apis
- agent: reviwer
- prompt: two
### ship
- depends: api
- retrys: 2
- timeout: soon
- prompt:
### API
- prompt: again
"""
    problems = load(text, known_agents=["agentgen:reviewer"]).problems
    assert [(problem.line, problem.code) for problem in problems] == [
        (1, "cycle"),
        (4, "unknown-dependency"),
        (4, "unknown-agent"),
        (8, "empty-prompt"),
        (10, "unknown-key"),
        (11, "bad-value"),
        (13, "duplicate-id"),
    ]
    assert [problem.message for problem in problems] == [
        "these tasks wait for each other: api -> review -> ship -> api; remove one dependency",
        'task "review" depends on "apis", which is not a task; did you mean "api"?',
        'task "review": no agent "reviwer"; did you mean "reviewer"?',
        'task "ship" has no prompt; add "- prompt: ...", or indent this heading if it is part of '
        "a prompt",
        'no task key "retrys"; did you mean "retries"?',
        "\"timeout\" must be a number of seconds, or a time such as 10m or 2h, not 'soon'",
        'id "API" is already used on line 1; rename one',
    ]


@pytest.mark.parametrize(
    ("text", "line", "code", "words"),
    [
        ('{"tasks": [\n{"id": "a", "prompt": "}{"},\n{"id": "b"}]}', 3, "empty-prompt", '"b"'),
        ('{"tasks": [\n{"id": "a", "prompt": "p"},\n]}', 3, "bad-json", "remove the comma"),
        ('{\n// note\n"tasks": []}', 2, "bad-json", "no comments"),
        ('[{"id": "a", "prompt": "p", "prompt": "q"}]', 1, "duplicate-key", "twice"),
        ('[{"id": "a", "prompt": "p", "depends": ["a"]}]', 1, "cycle", "a -> a"),
        ('[{"id": "a", "prompt": "p", "retries": true}]', 1, "bad-value", "whole number"),
        ('[{"id": "a", "prompt": "p", "verify": "\\u0000"}]', 1, "bad-value", "text"),
        ("### a\n- prompt: p\n- verify: make\xa0test\n", 3, "bad-value", "no-break"),
        ("- [ ] a\n\x1b[32m- [ ] b\x1b[0m\n", 2, "bad-value", "colour codes"),
        ('[{"prompt": "p"}]', 1, "missing-id", '"id"'),
        (
            '{"retries": 2, "tasks": [{"id": 1, "prompt": "p"}]}',
            1,
            "unknown-key",
            "each",
        ),
        ('{"tasks": []}', None, "no-tasks", "empty"),
        ('{"tasks": [3]}', None, "bad-value", "must be an object"),
        ('{"a":' * 100_000, None, "bad-json", "nested too deeply"),
        ("### a\n- prompt: |\n    p\n### Notes\nmore\n", 4, "empty-prompt", "indent this heading"),
        ("### a\n- prompt: |\n```\n### b\n- prompt: q\n", 3, "unclosed-fence", "never closed"),
        ("- [ ] one\n```\n- [ ] two\n", 2, "unclosed-fence", "never closed"),
        ("", None, "no-tasks", "expected"),
        (CLEAN.encode("utf-16"), None, "unreadable", "save it as UTF-8"),
        (b" " * 20_000_001, None, "too-large", "20 MB"),
        ("\n" * 1_000_001, None, "too-large", "1,000,000 lines"),
        ("- [ ] x\n" * 10_001, None, "too-large", "10,000 tasks"),
        (json.dumps([task(str(n)) for n in range(10_001)]), None, "too-large", "10,000 tasks"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_names_its_cause(load, text, line, code, words):
    (problem,) = load(text).problems
    assert (problem.line, problem.code, words in problem.message) == (line, code, True)


def test_a_chain_of_10000_needs_no_recursion(load):
    chain = [task("0"), *(task(str(n + 1), str(n)) for n in range(9999))]
    assert load(json.dumps(chain)).problems == []
    chain[0]["depends"] = ["9999"]
    assert load(json.dumps(chain)).problems[0].message.count("->") == 10_000


def test_the_schema_agrees_with_the_reader():
    schema = json.loads(read_bundled("schemas", "tasks.json"))
    jsonschema.Draft202012Validator.check_schema(schema)
    assert set(schema["$defs"]["task"]["properties"]) == {*TASK_FIELDS, "description"}
    assert set(TASK_FIELDS) == set(Task._fields)
    validator = jsonschema.Draft202012Validator(schema)
    assert validator.is_valid({"tasks": [task("a", "b", timeout=5, files=["x"])]})
    assert not validator.is_valid({"tasks": [task("a", retries=-1)]})


def test_plan_shows_levels_the_critical_path_and_mermaid(machine):
    review = task('say "hi"', "api", agent="reviewer", verify="make\x1b[2J")
    write_tasks(machine, task("docs"), task("api"), review)
    assert pool(machine, "plan", "tasks.json").stdout == (
        "tasks.json (JSON): 3 tasks to run\n\n"
        "Level 0\n  docs: <<docs>>\n  api: <<api>>\n\n"
        'Level 1\n  say "hi": <<say "hi">>\n'
        "      after: api\n      agent: reviewer\n      verify: make\\x1b[2J\n\n"
        'Critical path (2): api -> say "hi"\n'
    )
    assert pool(machine, "plan", "tasks.json", "--mermaid").stdout == (
        'flowchart LR\n  t0["docs"]\n  t1["api"]\n  t2["say #34;hi#34;"]\n  t1 --> t2\n'
        "  classDef critical stroke-width:3px\n  class t1,t2 critical\n"
    )
    listed = json.loads(pool(machine, "plan", "tasks.json", "--json").stdout)["tasks"]
    assert listed[0] == {"id": "docs", "prompt": "<<docs>>", "depends": [], "level": 0}
    missing = machine.agentgen("pool", "plan", "nope.md")
    said = "agentgen: nope.md: unreadable: cannot be read: No such file or directory\n"
    assert (missing.returncode, missing.stderr) == (2, said)


@pytest.mark.parametrize(
    "text",
    [
        "### Task 1: Review\n- agent: reviewer\n- verify: `make`\n- Verify: it looks right\nGo.\n",
        "- [ ] Review\n  - Agent: reviewer\n  - verify: make\n",
        "### a\n- prompt: Go.\n  agent: reviewer\n  verify: >\n    make\n",
        '{"tasks": [{"id":1, "title":"A", "status":"", "agent": "reviewer", "verify": "make"}]}',
    ],
)
def test_no_format_drops_an_agent_or_a_check(load, text):
    plan = load(text)
    assert (plan.problems, [(t.agent, t.verify) for t in plan.tasks]) == (
        [],
        [("reviewer", "make")],
    )


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('{"tasks": [{"id": "a", "title": "A", "promt": "Go."}]}', "unknown-key"),
        ("### a\n- prompt: Go.\n- verify: `make` # must pass\n", "bad-value"),
    ],
)
def test_what_could_be_misread_is_refused(load, text, code):
    assert code in [problem.code for problem in load(text).problems]


@pytest.mark.parametrize(
    "text",
    [
        "# Sprint\n- isolation: worktree\n- setup: `npm ci`\n- check: npm test\n- review: qa\n"
        "- rules: Use cents.\n\n### a\n- prompt: Go.\n- review: none\n- title: Start\n",
        '{"isolation": "worktree", "setup": "npm ci", "check": "npm test", "review": "qa",'
        '"rules": "Use cents.", "tasks": [{"id": "a", "prompt": "Go.", "review": "none",'
        '"title": "Start"}]}',
    ],
)
def test_a_file_sets_options_for_itself(load, text):
    plan = load(text)
    assert (plan.problems, plan.tasks) == ([], [Task("a", "Go.", review="none", title="Start")])
    settings = {"isolation": "worktree", "setup": "npm ci", "check": "npm test", "review": "qa"}
    assert (plan.settings, plan.rules, plan.is_foreign) == (settings, "Use cents.", False)


@pytest.mark.parametrize("files", ["a/b.py c.py", "`a/b.py` `c.py`"])
def test_spaces_can_separate_paths(load, files):
    assert load(f"### a\n- prompt: Go.\n- files: {files}\n").tasks[0].files == ("a/b.py", "c.py")


def test_a_field_indented_under_a_prompt_is_never_sent_as_text(load):
    (problem,) = load("### a\n- prompt: Go.\n  - verify: make\n").problems
    assert (problem.line, problem.code, "unindent" in problem.message) == (3, "ambiguous", True)
    for fields in (
        "- prompt: |\n    Go.\n  - verify: make",
        "- prompt: Go.\n- model:\n  - verify: make",
    ):
        plan = load(f"### a\n{fields}\n")
        assert (plan.problems, plan.tasks) == ([], [Task("a", "Go.", verify="make")])


def test_prose_above_the_tasks_is_no_command(load):
    plan = load("# Sprint\n- Setup: install Node first\n\n### a\n- prompt: Go.\n")
    assert (plan.problems, plan.settings, len(plan.notes)) == ([], {}, 1)


@pytest.mark.parametrize(
    "text",
    [
        "### a\n- prompt: Go.\n- check: make\n",
        "### a\n- prompt: Go.\n## Options\n- check: make\n",
        "# Sprint\n- verify: make\n### a\n- prompt: Go.\n",
    ],
)
def test_a_command_in_the_wrong_place_is_not_ignored(load, text):
    assert [problem.code for problem in load(text).problems] == ["unknown-key"]


def test_a_reviewer_must_exist(load):
    plan = load(
        "- review: reviwer\n### a\n- prompt: Go.\n- review: none\n", known_agents=["reviewer"]
    )
    said = '"review": no agent "reviwer"; did you mean "reviewer"?'
    assert [problem.message for problem in plan.problems] == [said]


def test_a_command_pasted_with_windows_line_ends_has_none():
    assert TASK_FIELDS["verify"]("make\r\nmake test\r\n") == "make\nmake test"
