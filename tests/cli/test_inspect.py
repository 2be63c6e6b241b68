import json

from harness import samples
from harness.agents import definition
from harness.machine import write_tree


def audited(cli):
    rows = json.loads(cli("audit", "--json")[1])["agents"]
    return {
        (row["agent"], row["host"]): {
            name: (cell["access"], cell["enforced_by"]) for name, cell in row["abilities"].items()
        }
        for row in rows
    }


def test_audit_says_what_enforces_each_limit(machine, cli):
    machine.write({"agents/base-web.md": definition("ask: WebFetch", tools="Read, Edit(web/**)")})
    cli("init")
    rows = audited(cli)
    for host in ("claude", "opencode"):
        assert set(rows["builder", host].values()) == {("yes", None)}
        assert rows["qa", host]["shell"] == ("read-only", "os")
        assert rows["qa", host]["writes"] == rows["reviewer", host]["shell"] == ("no", "host")
        assert rows["web", host]["writes"] == ("limited", "guard")
        assert rows["web", host]["web"] == ("asks", "guard")
    assert "web (opencode), writes: only Edit(web/**) [enforced by the guard]" in cli("audit")[1]


def test_audit_sees_when_the_guard_is_off(machine, cli):
    cli("init")
    machine.write({".claude/settings.local.json": '{"disableAllHooks": true}'})
    rows = audited(cli)
    assert rows["qa", "claude"]["shell"] == ("read-only", "not enforced")
    assert rows["qa", "claude"]["writes"] == ("via shell", "not enforced")
    assert rows["qa", "opencode"]["shell"] == ("read-only", "os")


def test_an_invalid_definition_does_not_hide_a_missing_guard(machine, cli):
    cli("init")
    machine.write({"agents/base-x.md": "---\ndescription: Use for nothing.\n---\nNo tools.\n"})
    assert audited(cli)["qa", "opencode"]["shell"] == ("read-only", "os")
    (machine.project / ".opencode/plugins/agentgen-guard.js").unlink()
    assert audited(cli)["qa", "opencode"]["shell"] == ("read-only", "not enforced")
    machine.write({"agentgen.toml": "hosts = ["})
    assert "while agentgen.toml has an error" in cli("audit")[1]


def test_audit_judges_hand_written_and_edited_files_as_the_host_does(machine, cli):
    cli("init")
    edited = machine.read(".claude/agents/reviewer.md").replace("Grep", "Grep, Write", 1)
    machine.write({".claude/agents/reviewer.md": edited})
    machine.write(samples.tree(".claude/agents", samples.CLAUDE))
    machine.write(samples.tree(".opencode/agents", samples.OPENCODE))
    rows = audited(cli)
    assert rows["reviewer", "claude"]["writes"] == ("yes", None)
    assert rows["pattern", "claude"]["shell"] == ("yes", "not enforced")
    assert rows["nameless", "claude"] == {}
    assert rows["plain", "opencode"]["writes"] == ("via shell", "not enforced")
    assert rows["star", "opencode"]["writes"] == ("yes", None)


def test_audit_does_not_take_an_imports_caution_for_a_limit(machine, cli):
    rules = '{ship: deny, webfetch: {"*.org": deny}, bash: {"*": deny, "l?": allow}}'
    machine.write({".opencode/agents/a.md": samples.opencode(f"permission: {rules}")})
    row = audited(cli)["a", "opencode"]
    assert (row["mcp"], row["web"]) == (("yes", None), ("yes", None))
    assert row["shell"] == ("limited", "host")


def test_doctor_finds_nothing_wrong_after_init(machine, model):
    machine.agentgen("init", check=True)
    lines = machine.agentgen("doctor", check=True).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 8
    assert "ok      OpenCode 1 loads 6 of 6 defined agents" in lines
    assert model.requests == []


def test_doctor_reports_a_global_twin_and_what_the_hosts_resolved(machine, model):
    machine.agentgen("init", check=True)
    twin = samples.opencode("permission: {bash: allow}")
    write_tree(machine.home, {".config/opencode/agents/reviewer.md": twin})
    machine.write({".opencode/agents/security.md": twin})
    (machine.project / ".claude/agents/qa.md").unlink()
    done = machine.agentgen("doctor")
    assert done.returncode == 1
    assert 'is also named "reviewer", and OpenCode merges it' in done.stdout
    assert "Claude Code does not load qa; run `agentgen generate`" in done.stdout


def test_doctor_reports_an_untested_version_and_a_missing_python(machine):
    machine.agentgen("init", check=True)
    (machine.bin / "python3").unlink()
    write_tree(machine.bin, {"claude": "#!/bin/sh\necho '9.9.9 (Claude Code)'\n"})
    (machine.bin / "claude").chmod(0o755)
    printed = machine.agentgen("doctor", env={"PATH": str(machine.bin)}).stdout
    assert "problem python3 is missing from PATH" in printed
    assert "Claude Code 9.9.9 is not tested" in printed
    assert "OpenCode is not installed" in printed


def test_audit_follows_the_disk_while_a_definition_is_not_yet_generated(machine, cli):
    cli("init")
    machine.write({"agents/base-qa.md": definition()})
    assert audited(cli)["qa", "opencode"]["shell"] == ("read-only", "os")
    assert "qa (opencode): it no longer matches a definition" in cli("audit")[1]


def test_audit_states_that_it_has_not_observed_hooks(cli):
    cli("init", "--host", "claude,opencode,copilot")
    rows = json.loads(cli("audit", "--json")[1])["agents"]
    abilities = {row["host"]: row["abilities"] for row in rows if row["agent"] == "qa"}
    assert {host: cells["shell"].get("condition") for host, cells in abilities.items()} == {
        "claude": "Claude Code runs hooks",
        "copilot": "Copilot CLI runs hooks",
        "opencode": None,
    }
    assert abilities["claude"]["writes"]["condition"] == "Claude Code runs hooks"
    assert abilities["claude"]["web"]["condition"] is None
    output = cli("audit")[1]
    assert "[enforced by the operating system if Claude Code runs hooks]" in output
    assert "read-only (os*)" in output and "`agentgen doctor`" in output
