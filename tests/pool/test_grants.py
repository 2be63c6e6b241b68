"""What a yes for the whole run settles."""

import pytest

from agentgen.runtime.pool.launchers import Job, Question, Request, grants

OFFERED = ("Bash(npm run *)",)


@pytest.mark.parametrize(
    ("line", "is_settled"),
    [
        ("npm run lint --fix", True),
        ("npm run build | sort", True),
        ("npm run lint | sort", False),
        ("npm run lint > /elsewhere/out", False),
        ("npm run lint $(perl -e 1)", False),
    ],
)
def test_it_settles_the_line_that_was_shown_and_lines_that_the_rule_fits_whole(
    tmp_path, line, is_settled
):
    agreed = grants.agreed_rules(Request("Bash", "npm run build | sort", OFFERED))
    question = Question(Job("a", "", str(tmp_path), "log"), Request("Bash", line, OFFERED), "1")
    assert grants.covers(agreed, question) == is_settled
