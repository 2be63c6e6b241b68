"""Each sample gets its findings, and the real host does what the reader says that it will."""

import json

import pytest

from agentgen import discover, tools
from agentgen.hosts.opencode import last_match
from agentgen.model.reading import Context
from agentgen.validate import validate
from harness import samples
from harness.agents import opencode_agents, start_each
from harness.model import Call


def readings(machine):
    entries = discover.in_project(str(machine.project)).entries
    return {entry.name: discover.read(entry, Context()) for entry in entries}


@pytest.mark.parametrize(
    ("folder", "files"),
    [(".claude/agents", samples.CLAUDE), (".opencode/agents", samples.OPENCODE)],
)
def test_each_sample_gets_its_findings(machine, folder, files):
    machine.write(samples.tree(folder, files))
    found = {name: set() for name in files}
    for finding in validate(str(machine.project)).findings:
        if finding.severity != "note":
            found[finding.path[len(folder) + 1 : -3]].add(finding.code)
    assert found == {name: set(codes.split()) for name, (_, codes) in files.items()}


def test_claude_code_gives_the_tools_that_we_predict(machine, model):
    machine.write(samples.tree(".claude/agents", samples.CLAUDE))
    seen = start_each(machine, model, "claude", list(samples.CLAUDE))

    watched = {"Read", "Edit", "Write", "Bash", "Agent"}
    predicted = {
        name: set(filter(reading.grants.has, watched))
        for name, reading in readings(machine).items()
        if reading.grants and "no-valid-tool" not in (f.code for f in reading.findings)
    }
    assert {name: request.tools & watched for name, request in seen.items()} == predicted


def test_a_subagent_is_not_held_to_the_agents_that_it_names(machine, model):
    machine.write(samples.tree(".claude/agents", samples.CLAUDE))

    def script(request):
        next_one = {"go": "starts-some", "start": "windows"}.get(request.prompt.split()[-1])
        if request.turn or not next_one:
            return "ok"
        prompt = "start" if next_one == "starts-some" else "reached"
        given = {"description": "d", "prompt": prompt, "run_in_background": False}
        return Call("Agent", {**given, "subagent_type": next_one})

    model.script = script
    machine.claude("go", check=True)
    assert any(request.prompt.endswith("reached") for request in model.requests)


def test_claude_code_knows_no_old_tool(machine, model):
    machine.write({".claude/agents/a.md": samples.claude(f"tools: Grep, {', '.join(tools.OLD)}")})
    assert start_each(machine, model, "claude", ["NAME"])["NAME"].tools == {"Grep"}


def test_a_plugins_broken_agent_gets_every_tool(machine, model):
    machine.write(
        {
            ".claude-plugin/plugin.json": '{"name": "p"}',
            "agents/a.md": "<!-- x -->\n" + samples.claude("tools: Read"),
        }
    )
    [finding] = validate(str(machine.project)).findings
    assert "gives this plugin agent every tool" in finding.message
    assert (
        "Write" in start_each(machine, model, "claude", ["p:a"], "--plugin-dir", ".")["p:a"].tools
    )


def test_opencode_reads_the_rules_that_we_predict(machine, model):
    machine.write(samples.tree(".opencode/agents", samples.OPENCODE))
    real = {
        name: [rule[:3] for rule in last_match.of_permission(agent["permission"])]
        for name, agent in opencode_agents(machine).items()
    }
    assert real == {
        reading.name: [rule[:3] for rule in last_match.on_version_1(reading.document.fields)]
        for reading in readings(machine).values()
        if reading.document
    }


def test_opencode_2_reads_the_rules_that_we_predict(machine, model):
    machine.use_opencode_2()
    bad = {"bad-value": (samples.opencode("color: blue", samples.NO_EDIT), "")}
    bad["bad-rule"] = (samples.opencode("permissions: [{action: edit, effect: deny}]"), "")
    machine.write(samples.tree(".opencode/agents", samples.OPENCODE | bad))
    machine.assign_service_port()
    # On a busy machine, the host refuses while its service is still starting.
    listing = 'for n in $(seq 20); do opencode debug agents >"$HOME/agents" && exit; done; exit 1'
    machine.run("sh", "-c", listing, check=True)
    real = {}
    for agent in json.loads((machine.home / "agents").read_text()):
        rules = agent["permissions"]
        real[agent["id"]] = [(r["action"], r["resource"], r["effect"]) for r in rules]

    skipped = set()
    for name, reading in readings(machine).items():
        said = " ".join(finding.message for finding in reading.findings)
        if reading.is_skipped or "OpenCode 2 skips" in said:
            skipped.add(name)
        elif name != "title":
            ours = [rule[:3] for rule in last_match.on_version_2(reading.document.fields)]
            # The host puts rules of its own before and after the agent's.
            assert [rule for rule in real[name] if rule not in real["README"]] == [
                rule for rule in ours if rule not in real["README"]
            ], name
    assert skipped == {*samples.OPENCODE, *bad} - real.keys()


def test_permissions_in_opencode_json_stop_opencode_1(machine, model):
    machine.write({"opencode.json": '{"agents": {"a": {"description": "d", "permissions": []}}}'})
    [finding] = validate(str(machine.project)).findings
    assert "OpenCode 1 refuses to start" in finding.message
    assert machine.run("opencode", "debug", "config").returncode == 1


@pytest.mark.parametrize("line", samples.STOPS_OPENCODE)
def test_one_bad_value_stops_opencode(machine, model, line):
    machine.write({".opencode/agents/a.md": samples.opencode(line)})
    errors = [f for f in validate(str(machine.project)).findings if f.code == "bad-value"]
    assert "refuses to start" in errors[0].message
    assert machine.run("opencode", "debug", "config").returncode == 1
