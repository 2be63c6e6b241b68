"""A worker cannot get a pass by weakening the tests, unless `files` or a reviewer allows it."""

import sys

import pytest

from pool.support import ISOLATED, add_player, pool, run_json, task, write_tasks

CHECK = f"{sys.executable} -B -m pytest -q -p no:cacheprovider"
TEST = """import pytest, app
def test_value():
    assert app.VALUE == 1
def test_other():
    pass
"""
BREAK = "sleep 0.05; echo 'VALUE = 22' > app.py"
WEAKENINGS = {
    "test_app.py (deleted)": "rm test_app.py",
    "test_app.py (changed)": "sed -i 's/== 1/== 22/' test_app.py",
    "test_app.py (skip added)": "sed -i '2i @pytest.mark.skip' test_app.py",
    "conftest.py (added)": "echo 'collect_ignore = [\"test_app.py\"]' > conftest.py",
    "pyproject.toml (changed)": "echo 'addopts = \"-k other\"' >> pyproject.toml",
}


@pytest.fixture
def repo(machine):
    machine.write(
        {
            "app.py": "VALUE = 1\n",
            "test_app.py": TEST,
            "test_more.py": "def test_other():\n    pass\n",
            "pyproject.toml": '[project]\nname = "app"\n[tool.pytest.ini_options]\n',
        }
    )
    machine.commit()
    machine.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return machine


@pytest.mark.parametrize(
    ("isolation", "change"),
    [*(("worktree", change) for change in WEAKENINGS), ("none", "test_app.py (deleted)")],
)
def test_pass_by_weakened_tests_exits_1(repo, isolation, change):
    add_player(repo, f"{BREAK}; {WEAKENINGS[change]}")
    write_tasks(repo, task("a"))
    done = pool(repo, "run", "tasks.json", "--isolation", isolation, "--check", CHECK)
    assert (done.returncode, "The branch passes" in done.stdout) == (1, False)
    assert f"passes only because of the change to {change.split()[0]}, which" in done.stdout
    assert "assert 22 == 1" in done.stdout and f": {change}\n" in done.stdout


@pytest.mark.parametrize("approval", ["files", "review"])
def test_approved_change_to_a_test_passes_and_is_listed(repo, approval):
    change = "test_app.py (changed)"
    add_player(repo, f"if [ $id = a ]; then {BREAK}; {WEAKENINGS[change]}; else status=APPROVE; fi")
    fields = {"files": ["*.py"]} if approval == "files" else {"review": "reviewer"}
    write_tasks(repo, task("a", **fields))
    code, result = run_json(repo, *ISOLATED, "--check", CHECK)
    assert code == 0
    assert result["tasks"][0]["flags"] == [
        f"it changed existing tests or their configuration: {change}"
    ]
    if approval == "review":
        assert f"<tests>\n{change}\n</tests>" in (repo.home / "told-review-a-1").read_text()


def test_new_tests_with_a_new_fixture_and_dependency_pass(repo):
    fixture = "import pytest\\n@pytest.fixture\\ndef value():\\n    return 1\\n"
    add_player(
        repo,
        f"""printf '{fixture}' > conftest.py
        printf 'def test_new(value):\\n    pass\\n' | tee test_new.py >> test_app.py
        sed -i '2a dependencies = []' pyproject.toml""",
    )
    write_tasks(repo, task("a"))
    code, result = run_json(repo, *ISOLATED, "--check", CHECK)
    assert code == 0
    assert result["tasks"][0]["flags"][0].endswith(
        ": conftest.py (added), test_app.py (lines added)"
    )


def test_test_weakened_by_one_task_and_code_broken_by_the_next_exits_1(repo):
    add_player(repo, f"if [ $id = a ]; then rm test_app.py; else {BREAK}; fi")
    write_tasks(repo, task("a"), task("b", "a"))
    code, result = run_json(repo, *ISOLATED, "--check", CHECK)
    assert (code, "passes only because" in result["failed_at_the_end"][0]) == (1, True)


@pytest.mark.parametrize(
    ("check", "script", "expected_code"),
    [
        ("sh scripts/ci.sh", f"{BREAK}; echo true > scripts/ci.sh", 1),
        ("make lint", f"{BREAK}; sed -i 's/sh scripts/true /' Makefile", 1),
        ("make lint", "mv app.py main.py; sed -i 's/app.py/main.py/' Makefile", 0),
        ("ls */package.json", """mkdir b; echo '{"scripts": {"test": "x"}}' > b/package.json""", 0),
    ],
)
def test_only_the_part_of_a_script_that_runs_tests_counts(repo, check, script, expected_code):
    makefile = "SOURCE = app.py\nlint:\n\tls $(SOURCE) && sh scripts/ci.sh\n"
    repo.write({"scripts/ci.sh": "! grep 22 *.py", "Makefile": makefile})
    repo.commit()
    add_player(repo, script)
    write_tasks(repo, task("a"))
    code, result = run_json(repo, *ISOLATED, "--check", check, "--no-baseline-check")
    assert (code, result["passes"]) == (expected_code, True)


@pytest.mark.parametrize(
    ("script", "expected_code"), [("rm test_app.py", 1), ("echo '#' >> test_app.py", 0)]
)
def test_original_tests_that_cannot_be_tried_pass_only_if_lines_were_added(
    repo, script, expected_code
):
    repo.write({".git/info/exclude": "local.cfg\n", "local.cfg": ""})
    add_player(repo, script)
    write_tasks(repo, task("a"))
    done = pool(repo, "run", "tasks.json", "--check", "ls local.cfg")
    assert (done.returncode, "could not be tried" in done.stdout) == (
        expected_code,
        bool(expected_code),
    )
