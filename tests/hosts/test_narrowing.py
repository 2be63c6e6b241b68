"""A host that cannot hold a limit gives the agent less, and never more."""

import json
import random

import pytest

from agentgen import definitions, hosts
from agentgen.hosts import HOSTS
from agentgen.model.limits import Limit, narrow
from agentgen.model.output import Output
from agentgen.runtime.rules import ALL, Grants, Rule
from agentgen.tools import KNOWN
from guard.support import definition
from harness.agents import fields_of

RULES = [
    *map(Rule, (ALL, "Read", "Grep", "Edit", "Write", "Bash", "Agent", "WebFetch")),
    *(Rule("Bash", "git *"), Rule("Read", "src/**"), Rule("Edit", "docs/**"), Rule("Agent", "qa")),
]


def test_with_only_a_list_of_tools_each_tool_that_is_left_was_unconditional():
    rng = random.Random(11)
    kept = 0
    for _ in range(1000):
        tools, ask, deny = (tuple(rng.sample(RULES, rng.randint(0, most))) for most in (4, 1, 2))
        grants = Grants(tools, ask, deny, rng.choice(["writable", "read-only"]))
        narrowed = narrow(grants, {Limit.TOOL_LIST: "host"}, KNOWN).grants
        assert not narrowed.ask and not narrowed.confined, grants
        assert not (narrowed.everything and narrowed.deny), grants
        for tool in filter(narrowed.has, KNOWN):
            assert grants.unconditional(tool), (grants, tool)
            kept += 1
    assert kept > 1000


def test_generate_withholds_a_shell_that_nothing_confines_and_says_so(machine, cli, monkeypatch):
    monkeypatch.setattr(HOSTS["claude"], "ENFORCES", {Limit.TOOL_LIST: "host"})
    monkeypatch.setattr(definitions, "_suits", definitions._suits.__wrapped__)  # Uncached.
    machine.write({"agents/base-qa.md": definition(tools="Read, Bash")})
    code, printed = cli("generate")
    assert code == 0
    assert "Claude Code cannot enforce a read-only shell, so the agent goes without Bash" in printed
    assert fields_of(machine.read(".claude/agents/qa.md"))["tools"] == "Read"


def test_agents_of_one_name_on_two_hosts_keep_their_own_policies(machine, cli):
    machine.write(
        {
            "agents/base-one.md": definition(name="x", tools="Bash(ls *)", hosts=["claude"]),
            "agents/base-two.md": definition(name="x", tools="Bash(cat *)", hosts=["opencode"]),
        }
    )
    assert cli("generate")[0] == 0
    policies = json.loads(machine.read(".agentgen/policy.json"))["agents"]
    assert policies["claude/x"]["tools"] == ["Bash(ls *)"]
    assert policies["opencode/x"]["tools"] == ["Bash(cat *)"]


@pytest.mark.parametrize(("ending", "code"), [("", 0), ("More.\n", 1)])
def test_two_outputs_for_one_path_must_be_the_same(machine, cli, monkeypatch, ending, code):
    writer = hosts.writer("claude")
    files = writer.files

    def twice(order):
        outputs = list(files(order))
        return [*outputs, Output(outputs[0].path, outputs[0].text + ending)]

    monkeypatch.setattr(writer, "files", twice)
    machine.write({"agents/base-a.md": definition(tools="Read")})
    status, printed = cli("generate")
    assert status == code
    assert ("two different files would be generated here" in printed) == bool(code)
    assert (machine.project / ".claude").exists() != bool(code)
