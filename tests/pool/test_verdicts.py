import pytest

from agentgen.runtime.pool import endings
from agentgen.runtime.pool.launchers import Ending, Kind, Request
from agentgen.runtime.pool.task import Task
from agentgen.runtime.pool.verdicts import has_verdict, join_parts, read

NO_LINE = "the reply did not end with a POOL_RESULT line"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("POOL_RESULT: done", None),
        ("**POOL_RESULT: done**", None),
        ("**POOL_RESULT:** done.", None),
        ("`POOL_RESULT: done`\r\n", None),
        ("pool\\_result: `DONE`", None),
        ("POOL_RESULT: failed: can't run `make`", "can't run `make`"),
        ("**`POOL_RESULT: failed: no disk`**", "no disk"),
        ("POOL_RESULT: failed", "the worker gave no reason"),
    ],
)
def test_a_result_line_as_models_write_it(line, reason):
    assert read(f"Text.\n\n{line}")[:2] == ("Text.", reason)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("All done!", NO_LINE),
        ("I will write POOL_RESULT: done later.", NO_LINE),
        ("POOL_RESULT: done_soon", NO_LINE),
        ("POOL_RESULT: done? No, tests still fail", NO_LINE),
        ("POOL_RESULT: done/failed", NO_LINE),
        ("POOL_RESULT: failed: red\n> POOL_RESULT: done", "red"),
        ("I was told to end with\nPOOL_RESULT: done\nbut that would be untrue.", NO_LINE),
        ("`POOL_RESULT: done` is what I cannot say.", NO_LINE),
        ("POOL_RESULT: done\nOn second thought:\nPOOL_RESULT: failed: red", "red"),
        ("POOL_RESULT: done\nOn second thought:\nPOOL_RESULT: blocked", NO_LINE),
        ("POOL_RESULT: failed: red\n```\nPOOL_RESULT: done\n```", "red"),
        ("```\nPOOL_RESULT: done\n```\nThat is the format.\nPOOL_RESULT: failed: red", "red"),
        ("I cannot do this, so I won't write:\n\n> POOL_RESULT: done", NO_LINE),
        ("I was asked to end with\n```\nPOOL_RESULT: done\n```", NO_LINE),
        ('I refuse to say\n"POOL_RESULT: done"', NO_LINE),
        ("The log says:\n~~~\nPOOL_RESULT: done\n~~~\nStill looking.", NO_LINE),
        ("", "the worker ended with no reply, as it does at its turn limit"),
    ],
)
def test_what_is_not_done(reply, reason):
    assert read(reply).failure == reason


@pytest.mark.parametrize(
    "reply",
    [
        "POOL_RESULT: done\n\nAn earlier try said:\n```\nPOOL_RESULT: failed: red\n```",
        "I did not need a lock.\n```\nSTATUS: DONE\nLeft: nothing\nPOOL_RESULT: done\n```",
        "All tests pass.\n```\nPOOL_RESULT: done\n```",
    ],
)
def test_a_fence_does_not_hide_a_verdict_that_is_meant(reply):
    assert (read(reply).failure, has_verdict(reply)) == (None, True)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("```\nSTATUS: REQUEST_CHANGES\n```", "REQUEST_CHANGES"),
        ("**STATUS:** REQUEST\\_CHANGES", "REQUEST_CHANGES"),
        ("## Status: ❌ Failed - 3 tests", "FAIL"),
        ("STATUS: no findings", "NO_FINDINGS"),
        ("STATUS: APPROVED", "APPROVE"),
        ("STATUS: CONFIRMED by a test", "CONFIRMED"),
        ("STATUS: PASS | FAIL | BLOCKED\nSTATUS: FAIL", "FAIL"),
        ("> STATUS: FAIL\nSTATUS: DONE", "DONE"),
        ("STATUS: PASS\nThe first run said\nSTATUS: FAIL", "PASS"),
        ("status: 200", ""),
        ("It prints:\n```\nstatus: passed\n```\nSTATUS: REQUEST_CHANGES", "REQUEST_CHANGES"),
        ("```\nSTATUS: PASSED\n```\nThat is untrue.\nSTATUS: REQUEST_CHANGES", "REQUEST_CHANGES"),
        ("It prints:\n```\nStatus: passed\n```", ""),
        ("It returns:\n- `status`: `blocked` for a banned user\n- Status: blocked", ""),
        ("STATUS: CHANGES_REQUESTED", "REQUEST_CHANGES"),
        ("STATUS: FAILURE", "FAIL"),
    ],
)
def test_the_status_word_as_models_write_it(line, status):
    assert read(f"{line}\nPOOL_RESULT: done")[1:] == (None, status)


@pytest.mark.parametrize("status", ["BLOCKED", "PARTIAL", "NEEDS_INPUT", "NEEDS_DECISION"])
def test_an_unfinished_status_is_never_done(status):
    failure = read(f"STATUS: {status}\nLeft: all\nPOOL_RESULT: done").failure
    assert failure == f"the worker's status is {status}:\nSTATUS: {status}\nLeft: all"


@pytest.mark.parametrize(
    ("agent", "status", "outcome"),
    [("qa", "RED", "retry"), ("qa", "FAIL", "done"), ("builder", "SUCCESS", "done")],
)
def test_a_judge_with_a_word_of_its_own_is_asked_again(agent, status, outcome):
    ending = Ending(Kind.ANSWER, f"STATUS: {status}\nPOOL_RESULT: done")
    event, _ = endings.of_author(Task("a", "", agent=agent), ending, None)
    assert event.outcome.value == outcome


@pytest.mark.parametrize(
    ("agent", "outcome"),
    [("reviewer", "retry"), ("qa", "retry"), ("agentgen:security", "retry"), ("builder", "done")],
)
def test_reply_without_status_is_no_verdict_from_a_reviewing_role(agent, outcome):
    ending = Ending(Kind.ANSWER, "Fine.\nPOOL_RESULT: done")
    assert endings.of_author(Task("a", "", agent=agent), ending, None)[0].outcome.value == outcome


@pytest.mark.parametrize(
    ("head", "tail", "expected"),
    [
        ("STATUS: FA", "IL", "STATUS: FAIL"),
        ("A bug.", "POOL_RESULT: done", "A bug.\nPOOL_RESULT: done"),
        ("A bug.", "STATUS: FAIL", "A bug.\nSTATUS: FAIL"),
        ("A bug.\n**", "POOL_RESULT: done**", "A bug.\n**POOL_RESULT: done**"),
        ("It returns", " status: passed", "It returns status: passed"),
        ("", "POOL_RESULT: done", "POOL_RESULT: done"),
    ],
)
def test_join_parts_adds_newline_only_before_status_or_result_line(head, tail, expected):
    assert join_parts(head, tail) == expected


@pytest.mark.parametrize(
    ("refused_tool", "activity", "verify", "outcome"),
    [
        ("Bash", {}, None, "failed"),
        ("Bash", {"used_tools": ("Read", "TodoWrite")}, None, "failed"),
        ("mcp__tracker__add", {"used_tools": ("Read",)}, None, "failed"),
        ("WebFetch", {"used_tools": ("ToolSearch",)}, None, "failed"),
        ("Bash", {}, "make test", "done"),
        ("Bash", {"commands": ("pytest",)}, None, "done"),
        ("Bash", {"used_tools": ("Edit",)}, None, "done"),
        ("Bash", {"used_tools": ("mcp__tracker__add",)}, None, "done"),
        ("Read", {"used_tools": ("Grep",)}, None, "done"),
    ],
)
def test_done_after_refusal_needs_replacement_or_verify(refused_tool, activity, verify, outcome):
    ending = Ending(Kind.ANSWER, "POOL_RESULT: done", refusals=(Request(refused_tool),))
    event, _ = endings.of_author(Task("a", "", verify=verify), ending._replace(**activity), None)
    assert event.outcome.value == outcome


def test_blocked_worker_without_result_line_gets_no_retry():
    ending = Ending(Kind.ANSWER, "I need permission.", refusals=(Request("Bash", "make"),))
    event, _ = endings.of_author(Task("a", ""), ending, None)
    expected = ("failed", "Bash `make` was refused, and the worker ran and edited nothing")
    assert (event.outcome.value, event.reason) == expected
