"""A reviewer gets every hunk that fits, and the report says what it did not read."""

import pytest

from pool.support import (
    DONE,
    ISOLATED,
    Workers,
    add_player,
    bash,
    init,
    pool,
    read,
    run_json,
    task,
    write_tasks,
)


@pytest.fixture
def repo(machine):
    lines = "".join(f"line {number}\n" for number in range(100))
    machine.write({"tests/test_a.py": "assert safe()\n", "large.py": lines})
    machine.commit()
    return machine


def review_change(machine, script):
    """Return the reviewer's prompt and the closing report for a task that runs `script`."""
    approve = r"APPROVE\nFindings:\n- [minor] a.py:1 - leaks a handle\nQuestions: none"
    add_player(machine, f"if [ $id = a ]; then {script}; else status='{approve}'; fi")
    write_tasks(machine, task("a"))
    done = pool(machine, "run", *ISOLATED, "--review", "reviewer", check=True)
    return (machine.home / "told-review-a-1").read_text(), done.stdout


def test_large_lock_file_hides_no_other_hunk_or_file_name(repo):
    script = (
        "seq 20000 > package-lock.json; rm tests/*; for n in $(seq 60); do echo new$n > f$n; done"
    )
    prompt, report = review_change(repo, script)
    assert "\n-assert safe()\n" in prompt and "+20000" not in prompt
    assert all(
        f"\nf{number}\n" in prompt and f"+new{number}\n" in prompt for number in range(1, 61)
    )
    assert (
        "the reviewer of a neither got the whole diff of, nor opened: package-lock.json\n" in report
    )


def test_generated_files_are_omitted_before_larger_source_files(repo):
    script = (
        "seq 2500 > uv.lock; (echo '// @generated'; seq 2500) > 'a\tb.js'; seq 5001 8000 > c.py"
    )
    prompt, _ = review_change(repo, script)
    assert "+8000\n" in prompt and "<omitted>\na\tb.js\nuv.lock\n</omitted>" in prompt


def test_small_hunk_of_a_large_file_is_shown(repo):
    script = 'seq 20000 > ~/lines; sed -i "\\$s/.*/last/;1r $HOME/lines" large.py'
    prompt, _ = review_change(repo, script)
    assert "\n+last\n" in prompt and "<omitted>\nlarge.py\n</omitted>" in prompt


def test_concern_of_an_approving_reviewer_is_in_the_report(repo):
    _, report = review_change(repo, "touch a.py")
    assert "Review of a: Findings:\n    - [minor] a.py:1 - leaks a handle\n" in report


def test_file_that_the_reviewer_opened_is_not_reported(repo, model):
    init(repo)

    def write_files(request, launch):
        return None if request.turn else bash(request, "seq 9000 | tee one.txt > two.txt")

    def review(request, launch):
        return f"STATUS: APPROVE\n{DONE}" if request.turn else read(request, "one.txt")

    Workers(model, {"a": write_files, "review of a": review})
    write_tasks(repo, task("a"))
    result = run_json(repo, *ISOLATED, "--review", "reviewer", "--allow", "Bash")[1]
    assert result["warnings"] == [
        "Warning: the reviewer of a neither got the whole diff of, nor opened: two.txt"
    ]
