import json

import pytest

from agentgen.findings import Rejected
from agentgen.hosts.claude.settings_edits import merge
from agentgen.runtime.hosts.claude.hooks import BLANK_SEAL, sealed

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}


def ours(command="guard"):
    hook = {"type": "command", "command": f"# {BLANK_SEAL}\n{command}"}
    return {"PreToolUse": [sealed("PreToolUse", {"matcher": "*", "hooks": [hook]})]}


@pytest.mark.parametrize(
    "text",
    [
        None,
        '{"a": [1,2]}',
        '{\r\n\t"a": "한글 \\" }",\r\n\t"b": {"hooks": 1.50}\r\n}\r\n',
        json.dumps({"hooks": {"PreToolUse": [THEIRS], "\ud83d": []}, "z": 1}, indent=4),
    ],
)
def test_adding_and_then_removing_leaves_the_text_as_it_was(text):
    added = merge("s", ours(), text, False)
    assert json.loads(added)["hooks"]["PreToolUse"][-1]["hooks"][0]["command"].endswith("\nguard")
    assert merge("s", ours(), added, False) == added
    assert merge("s", {}, merge("s", ours("newer"), added, False), False) == text


def test_a_hook_that_the_user_put_beside_ours_stays():
    settings = json.loads(merge("s", ours(), None, False))
    settings["hooks"]["PreToolUse"][0]["hooks"] += THEIRS["hooks"]
    left = json.loads(merge("s", {}, json.dumps(settings), False))
    assert left == {"hooks": {"PreToolUse": [{**THEIRS, "matcher": "*"}]}}


def test_reformatting_is_no_edit_and_a_changed_matcher_is():
    text = json.dumps(json.loads(merge("s", ours(), None, False)), sort_keys=True)
    assert merge("s", ours(), text, False) == text
    edited = text.replace('"*"', '"Read"')
    with pytest.raises(Rejected) as raised:
        merge("s", ours(), edited, False)
    assert raised.value.findings[0].code == "conflict"
    assert '"Read"' not in merge("s", ours(), edited, True)


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"Stop": [1]}}'])
def test_broken_settings_are_never_overwritten(text):
    with pytest.raises(Rejected):
        merge("s", ours(), text, True)
