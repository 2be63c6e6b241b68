import re

import pytest

from agentgen import config, starter
from agentgen.findings import Rejected


def load(machine, text):
    machine.write({"agentgen.toml": text})
    return config.load(machine.project)


def test_the_starters_comments_are_valid_and_state_the_defaults(machine):
    assert load(machine, starter.settings()) == config.from_table({})
    uncommented = load(machine, re.sub(r"(?m)^# (\S+ = )", r"\1", starter.settings()))
    assert uncommented.guide == config.from_table({}).guide
    assert uncommented.models


def test_a_bom_and_crlf_make_no_difference(machine):
    assert load(machine, "\ufeff[pool]\r\nsize = 2\r\n").pool == {"size": 2}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\nhosts = [claude]\n", 2, "not valid TOML"),
        ("version = 2\n", 1, "needs a newer agentgen"),
        ("\n[modles]\n", 2, 'did you mean "models"?'),
        ("[pool]\n# size = 1\nsize = 1\nretrys = 1\n", 4, 'did you mean "retries"?'),
        ('[models]\nopus = "anthropic/x"\n', 2, 'a table such as { opencode = "provider/id" }'),
        ('[models.opus]\nopencode = "opus"\n', 2, "provider/id"),
        ('[validate.ignore]\n"a/*" = ["all-tool"]\n', 2, 'did you mean "all-tools"?'),
    ],
)
def test_a_fault_has_its_line_and_fix(machine, text, line, words):
    with pytest.raises(Rejected) as raised:
        load(machine, text)
    [finding] = raised.value.findings
    assert (finding.line, words in finding.message) == (line, True), finding
