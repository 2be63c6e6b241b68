"""Seeded property tests: everything that speaks of a rule set says what the guard does."""

import json
import random

import pytest

from agentgen import project
from agentgen.definitions.rules import grants
from agentgen.hosts.opencode import intent, last_match
from agentgen.hosts.opencode.applied import applied
from agentgen.hosts.opencode.convert import convert
from agentgen.permissions import common
from agentgen.runtime.guard import policy as policies
from agentgen.runtime.guard.decision import decide
from agentgen.runtime.rules import ACTIONS
from harness.agents import markdown

RULES = [
    *("Read", "Edit", "Write", "Bash", "Agent", "WebFetch", "all", "Read(src/**)", "Agent(qa)"),
    *("Edit(src/**)", "Write(reports/**)", "Edit(reports/**)", "Bash(git *)", "Bash(git push)"),
]
PATHS = ["src/a", "reports/a", "other"]
CALLS = {
    "reads": {"Read": PATHS},
    "writes": {"Edit": PATHS, "Write": PATHS},
    "shell": {"Bash": ["git log", "git push", "ls"]},
    "web": {"WebFetch": ["url"], "WebSearch": ["words"]},
    "starts_agents": {"Agent": ["qa", "builder"]},
}


def random_rules(rng):
    sizes = {"tools": rng.randint(1, 4), "ask": rng.randint(0, 2), "deny": rng.randint(0, 2)}
    # `all` stays under `tools`: elsewhere it would decide most rule sets alone.
    choices = {key: RULES if key == "tools" else [r for r in RULES if r != "all"] for key in sizes}
    return {key: rng.sample(choices[key], size) for key, size in sizes.items() if size}


def actions(granted, tool, subjects):
    policy = policies.Policy("x", granted, "/project/.agentgen", "/project")
    return [decide(policy, tool, [subject], "/project", True).action for subject in subjects]


def test_validate_audit_and_the_guard_agree(machine, cli):
    rng = random.Random(11)
    rule_sets = [{"tools": ["Read", "Write(reports/**)", "Edit"]}]
    rule_sets += [random_rules(rng) for _ in range(200)]
    for number, rules in enumerate(rule_sets):
        lines = [f"{key}: {json.dumps(value)}" for key, value in rules.items()]
        text = markdown("description: A read-only scout.", "shell: writable", *lines)
        machine.write({f"agents/base-a{number}.md": text})
    assert cli("generate")[0] == 0
    findings = json.loads(cli("validate", "--format", "json")[1])["findings"]
    said_to_write = {f["path"] for f in findings if f["code"] == "read-only-writes"}
    rows = json.loads(cli("audit", "--json")[1])["agents"]
    rows = {row["agent"]: row for row in rows if row["host"] == "claude"}

    support, seen = machine.project / ".agentgen", set()
    for agent in project.load(str(machine.project)).agents:
        granted = agent.grants
        if granted.guarded:  # Then the guard goes by its own copy of the rules.
            granted = policies.load(str(support), "claude", agent.name, "/project").grants
        free = [set(actions(granted, tool, PATHS)) == {"allow"} for tool in ("Edit", "Write")]
        assert (agent.source in said_to_write) == any(free), granted
        for ability, calls in CALLS.items():
            access = rows[agent.name]["abilities"][ability]["access"]
            held = [set(actions(granted, *call)) for call in calls.items() if granted.has(call[0])]
            assert is_true_of(access, held), (ability, access, granted)
            seen.add(access)
    assert "agents/base-a0.md" not in said_to_write
    assert seen >= {"yes", "no", "limited", "asks", "via shell"}


def is_true_of(access, held):
    """`held` has the guard's answers for each of an ability's tools that the agent has."""
    answers = set().union(*held)
    if access == "no":
        return not held
    if access == "yes":
        return answers <= {"allow"}
    if access == "asks":
        return "ask" in answers and "deny" not in answers
    # A limit may lie on a tool that is not tried here, and another way round may exist.
    return access != "limited" or answers != {"allow"} or len(held) < 2


def test_what_two_rule_sets_have_in_common_is_never_more_than_either():
    rng, kept = random.Random(12), 0
    for _ in range(400):
        first, second = (grants({**random_rules(rng), "shell": "writable"}) for _ in "12")
        both = common(first, second)
        for tool, subjects in (call for calls in CALLS.values() for call in calls.items()):
            answers = (actions(each, tool, subjects) for each in (both, first, second))
            for ours, *theirs in zip(*answers, strict=True):
                assert ACTIONS.index(ours) >= max(map(ACTIONS.index, theirs)), (first, second, tool)
                kept += ours != "deny"
    assert kept > 300


class Quiet:
    def note(self, *_):
        pass

    lose = note


@pytest.mark.parametrize("version", [1, 2])
def test_an_import_allows_no_command_that_the_host_refused_or_that_a_rule_denies(version):
    rng, kept = random.Random(13), 0
    keys = ["*", "bash" if version == 1 else "shell", "Bash", "edit"]
    patterns = ["*", "*", "git *", "git push *", "ls *"]
    for _ in range(400):
        written = [
            (rng.choice(keys), rng.choice(patterns), rng.choice(ACTIONS))
            for _ in range(rng.randint(1, 5))
        ]
        if version == 1:
            fields = {"permission": {}}
            for key, pattern, action in written:
                fields["permission"].setdefault(key, {})[pattern] = action
            host, meant = last_match.on_version_1(fields), intent.older_rules(Quiet(), [fields], ())
        else:
            names = ("action", "resource", "effect")
            fields = {"permissions": [dict(zip(names, rule, strict=True)) for rule in written]}
            host, meant = last_match.on_version_2(fields), intent.newer_rules(Quiet(), [fields])
        imported = convert(meant, version).grants
        for command in ("git log", "git push origin", "ls", "pwd"):
            applying = [r for r in host if r.key in keys[:2] and last_match.matches(r[1], command)]
            [ours] = actions(imported, "Bash", [command])
            real = applying[-1].action if applying else "allow"
            assert ACTIONS.index(ours) >= ACTIONS.index(real), (written, command)
            if any(rule[:3] == (keys[1], "git push *", "deny") for rule in applying):
                assert ours == "deny", (written, command)
            kept += ours != "deny"
    assert kept > 400


def test_audit_claims_no_limit_that_a_hand_written_opencode_agent_lacks():
    rng, limited = random.Random(14), 0
    patterns = ["*", "*", "*", "git *", "git push *", "git push -n", "l?", "* --help"]
    keys = ["*", "bash", "bash", "bash", "webfetch", "db_*", "db_get", "ship", "execute"]
    calls = [("bash", "Bash", line) for line in ("git log", "git push -n", "git push --help", "ls")]
    calls += [("webfetch", "WebFetch", "git a"), ("db_get", "mcp__db__get", "*")]
    calls += [("db_put", "mcp__db__put", "*"), ("web_get", "mcp__web__get", "*")]
    for _ in range(600):
        rules = tuple(
            last_match.HostRule(rng.choice(keys), rng.choice(patterns), rng.choice(ACTIONS))
            for _ in range(rng.randint(1, 5))
        )
        described = applied(rules, 1)
        for key, tool, subject in calls:
            real = last_action(rules, key, subject)
            said = described_action(described, tool, subject)
            assert ACTIONS.index(said) <= ACTIONS.index(real), (rules, tool, subject)
            limited += said != "allow"
    assert limited > 600


def last_action(rules, key, subject):
    matches = last_match.matches
    applying = [rule for rule in rules if matches(rule.key, key) and matches(rule.pattern, subject)]
    return applying[-1].action if applying else "allow"


def described_action(described, tool, subject):
    """How `audit`'s words for these grants read, with the patterns in the host's own syntax."""
    for action in reversed(ACTIONS):
        if any(last_match.matches(p, subject) for _, p in described.patterns(action, tool)):
            return action
    return described.otherwise(tool)
