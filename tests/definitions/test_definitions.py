import pytest

from agentgen import project, schemas
from agentgen.definitions import templating
from agentgen.definitions.sources import role
from harness.agents import body_of, definition, fields_of, markdown


@pytest.fixture
def load(machine):
    def run(**sources):
        machine.write({f"agents/base-{name}.md": text for name, text in sources.items()})
        return project.load(str(machine.project))

    return run


def agent(loaded, name):
    assert loaded.findings == []
    return next(agent for agent in loaded.agents if agent.name == name)


def words(rules):
    return [str(rule) for rule in rules]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + definition(tools="Read, Grep"),
        definition(tools="Read, Grep").replace("\n", "\r\n"),
        "\n\n" + definition(tools="Read, Grep").replace("---", "---  "),
        definition(tools="Read, Grep").rstrip(),
        definition("deny:", tools="[Read, Grep]"),
        definition(tools="Read Grep  # Enough."),
        definition(tools="\n  - Read\n  - Grep"),
        definition(tools="Read,Grep,"),
        definition(tools="Read, Grep").replace("\n", "\r"),
        definition(tools="Read, Grep").replace(": ", ":\xa0"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, text):
    assert agent(load(a=text), "a") == agent(load(a=definition(tools="Read, Grep")), "a")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use when: a --- b", "Use when: a --- b"),
        ("Fixes issue #12: fast", "Fixes issue #12: fast"),
        ("검토할 때: 사용\n  합니다", "검토할 때: 사용 합니다"),
        ('"Quick" checks', '"Quick" checks'),
        ('"a: b" # A comment.', "a: b"),
        ("|\n  a\n  ---\n  b", "a\n---\nb"),
        ("[beta] `x`", "[beta] `x`"),
    ],
)
def test_a_description_is_prose(load, written, meant):
    loaded = load(a=markdown(f"description: {written}", "tools: Read"))
    assert agent(loaded, "a").description == meant


BOMB = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]" for n in range(12)]


@pytest.mark.parametrize(
    ("text", "line", "code", "words"),
    [
        ("Just a prompt.\n", 1, "no-frontmatter", "---\ndescription: Use when"),
        ("# Title\n" + definition(), 3, "no-frontmatter", "must open the file"),
        (definition().encode("utf-16"), 1, "unreadable", "save the file as UTF-8"),
        (definition(body="x" * 2**20), 1, "too-large", "over 1 MB"),
        (definition(*BOMB), 8, "too-large", "20,000 values"),
        (definition("a: " + "[" * 100), 4, "too-large", "40 levels"),
        (definition("a: " + "- " * 400_000), 4, "bad-syntax", "not allowed"),
        (definition("a: &a [*a]"), 4, "bad-syntax", "alias"),
        (definition("model: 'x"), 4, "bad-syntax", "quotes"),
        (markdown("description: a", "  deny: Bash", "tools: all"), 3, "bad-syntax", "indentation"),
        (definition("tools: all"), 4, "duplicate-key", "`tools` appears twice"),
        (markdown("description:", "tools: Read"), 2, "missing-key", "`description` is required"),
        (markdown("description: d", "tools:"), 3, "missing-key", "`tools` is required"),
        (markdown("extends: builder", "tools:"), 3, "missing-key", "`tools` is required"),
        (definition(tools=f"Bash({' ' * 500_000}"), 3, "bad-rule", "Tool(pattern)"),
        (definition("allowed-tools: Read"), 4, "unknown-key", 'no key "allowed-tools"'),
        (definition("disallowedTools: Bash"), 4, "unknown-key", "use deny"),
        (definition("maxTurns: 3"), 4, "unknown-key", "indent it under `claude:`"),
        (definition("shell: no"), 4, "bad-value", "one of read-only, writable"),
        (definition("hosts: [cursor]"), 4, "bad-value", "one of claude, opencode"),
        (definition("name: ../x"), 4, "bad-name", "cannot name an agent"),
        (definition("name: 'a:b'"), 4, "bad-name", "cannot name an agent"),
        (definition(tools="Bash(git"), 3, "bad-rule", "Tool(pattern)"),
        (definition(tools="WebFetch(domain:a.b)"), 3, "bad-rule", "cannot be enforced"),
        (definition(tools="Bash(a && b)"), 3, "bad-rule", "one plain command"),
        (definition(tools="Read, Gerp"), 3, "unknown-tool", 'did you mean "Grep"?'),
        (definition(tools="Read, LS"), 3, "old-tool", '"Glob" does its job'),
        (definition("deny: bash", tools="all"), 4, "lost-denial", 'did you mean "Bash"?'),
        (definition("deny: Read"), 4, "granted-and-denied", "`deny` wins"),
        (definition("model: sonet"), 4, "bad-model", 'did you mean "sonnet"?'),
        (definition("model: gpt-5"), 4, "unknown-model", "gateway"),
        (definition("extends: bilder"), 4, "bad-extends", 'did you mean "builder"?'),
        (definition("claude:", "  tools: Bash"), 5, "unknown-key", "use tools"),
        (definition("claude:", "  memory: user"), 5, "adds-tools", "Edit and Write"),
        (definition("claude: {mcpServers: [db: {command: x}]}"), 4, "adds-tools", "mcp__db"),
        (definition("opencode:", "  color: blue"), 5, "bad-value", "refuses to start"),
        (definition("opencode: {permission: {bash: allow}}"), 4, "bad-value", "can only deny"),
        (definition("opencode: {tools: {bash: true}}"), 4, "unknown-key", "use tools"),
        (definition("opencode: {permissions: {}}"), 4, "unknown-key", "use tools"),
        (definition("opencode: {allowedTools: a}"), 4, "ignored-restriction", "does not hold"),
        (definition("name: plan"), 4, "overrides-builtin", "OpenCode's own"),
        (definition(body="\n"), 5, "empty-prompt", "no prompt"),
        (definition(tools="Grep, Bash(git log *)"), 3, "narrowed", "drops Glob and Grep"),
        (definition(tools="mcp__db__get*"), 3, "unknown-tool", "mcp__db__get* grants nothing"),
        (definition("template: true", body="\n{{ x }}"), 7, "bad-template", "'x' is undefined"),
        (definition("template: true", body="\n\n{% if %}"), 8, "bad-template", "expression"),
        (definition("template: true", body="{{ ''.__class__ }}"), 6, "bad-template", "unsafe"),
        (definition("template: true", body="{{ 9**9**9 }}"), 6, "bad-template", "too large"),
        (definition("template: true", body='{% include "../x" %}'), 6, "bad-template", "outside"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_fault_has_its_line_cause_and_fix(load, text, line, code, words):
    [finding] = load(a=text).findings
    assert finding[:3] == ("agents/base-a.md", line, code)
    assert words in finding.message


def test_a_misnamed_definition_is_not_skipped_in_silence(machine, load):
    machine.write({"agents/base_a.md": definition(), "agents/notes.md": "", "agents/x.py": ""})
    assert [finding[:3] for finding in load().findings] == [
        ("agents/base_a.md", 1, "not-a-definition")
    ]


def test_names_collide_across_folders_and_letter_case(machine, load):
    machine.write({"agents/team/base-X.md": definition()})
    assert [finding.code for finding in load(x=definition()).findings] == ["duplicate-name"]


def test_a_body_alone_takes_the_rest_from_the_bundled_role(load):
    found = agent(load(reviewer="Our own words.\n"), "reviewer")
    assert found.description == role("reviewer").fields["description"]
    assert words(found.grants.tools) == ["Read", "Glob", "Grep"]
    assert found.hosts["claude"][:2] == ("Our own words.\n", "claude-opus-4-6")


def test_broken_frontmatter_never_falls_back_to_the_bundled_role(load):
    loaded = load(builder="<!-- Ours. -->\n" + definition(), qa="---\ntools: Read\nNo end.\n")
    assert [finding.code for finding in loaded.findings] == ["no-frontmatter"] * 2


def test_extends_appends_the_body_and_loses_no_limit(load):
    parent = definition(
        "ask: Bash, WebFetch", "deny: Read(.env)", "claude: {maxTurns: 3}", body="A.\n"
    )
    child = markdown("extends: a", "tools: Read, Bash", "deny: Read(x)", "claude: {color: red}")
    found = agent(load(a=parent, b=child), "b")
    assert words(found.grants.ask) == ["Bash"]
    assert words(found.grants.deny) == ["Read(.env)", "Read(x)"]
    assert found.hosts["claude"] == ("A.\n\nDo the job.\n", None, {"maxTurns": 3, "color": "red"})


def test_a_child_with_narrower_tools_keeps_its_parents_questions(load):
    parent = definition("ask: mcp__gh, Edit(prod/**), Read(secrets/**)", tools="all")
    child = markdown("extends: a", "tools: Grep, Write, mcp__gh__delete")
    grants = agent(load(a=parent, b=child), "b").grants
    assert words(grants.ask) == ["mcp__gh__delete"]
    assert words(grants.deny) == ["Edit(prod/**)", "Read(secrets/**)"]
    assert grants.names == ("Grep", "Write", "mcp__gh__delete")


def test_an_endless_template_is_stopped(load, monkeypatch):
    monkeypatch.setattr(templating, "MAX_SECONDS", 0.05)
    loops = "{% for i in range(99999) %}" * 3 + "{% endfor %}" * 3
    [finding] = load(a=definition("template: true", body=loops)).findings
    assert "it runs for over 0.05 seconds" in finding.message


def test_a_role_can_extend_the_bundled_one_of_its_own_name(load):
    prompt = agent(load(qa=markdown("extends: qa", body="Use tox.\n")), "qa").hosts["claude"].prompt
    assert prompt == role("qa").body + "\nUse tox.\n"


def test_a_circle_of_extends_is_printed_whole(load):
    findings = load(a=definition("extends: b"), b=definition("extends: a")).findings
    assert findings[0].message.endswith("a -> b -> a")


@pytest.mark.parametrize(
    ("tools", "shell"),
    [
        ("Bash", "read-only"),
        ("Bash, Edit", "writable"),
        ("all", "writable"),
        ("Bash(ls)", "read-only"),
    ],
)
def test_a_shell_is_read_only_unless_the_agent_edits(load, tools, shell):
    assert agent(load(a=definition(tools=tools)), "a").grants.shell == shell


def test_only_a_template_is_rendered(machine, cli):
    body = "{{ host }} {{ vars.team }} {% include 'docs/x.md' %}\n"
    machine.write(
        {
            "agents/base-a.md": definition("template: true", body=body),
            "agents/base-b.md": definition(body=body),
            "agentgen.toml": '[vars]\nteam = "{{ <red> }}"\n',
            "docs/x.md": "included",
        }
    )
    assert cli("generate")[0] == 0
    assert body_of(machine.read(".opencode/agents/a.md")) == "opencode {{ <red> }} included\n"
    assert body_of(machine.read(".claude/agents/b.md")) == body


@pytest.mark.parametrize(
    ("model", "claude", "opencode"),
    [
        ("opus", "opus", None),
        ("inherit", "inherit", None),
        ("default", None, None),
        ("fast", "haiku", "acme/small"),
        ("anthropic/claude-opus-4-6", "claude-opus-4-6", "anthropic/claude-opus-4-6"),
        ("openai/gpt-5", None, "openai/gpt-5"),
    ],
)
def test_a_provider_is_never_guessed(machine, load, model, claude, opencode):
    machine.write({"agentgen.toml": '[models.fast]\nclaude = "haiku"\nopencode = "acme/small"\n'})
    hosts = agent(load(a=definition(f"model: {model}")), "a").hosts
    assert (hosts["claude"].model, hosts["opencode"].model) == (claude, opencode)


def test_host_fields_reach_their_own_host_alone(machine, cli):
    own = ("claude: {skills: [a]}", "opencode: {mode: primary, temperature: 0.1}")
    machine.write({"agents/base-a.md": definition(*own, tools="all")})
    cli("generate")
    common = {"description": "Use for tests."}
    assert fields_of(machine.read(".claude/agents/a.md")) == {
        **common,
        "name": "a",
        "skills": ["a"],
    }
    assert fields_of(machine.read(".opencode/agents/a.md")) == {
        **common,
        "mode": "primary",
        "temperature": 0.1,
    }


@pytest.mark.parametrize("name", schemas.NAMES)
def test_the_quick_check_passes_nothing_that_the_schema_rejects(name):
    from jsonschema import Draft202012Validator

    Draft202012Validator.check_schema(schemas.load(name))
    values = ["", "x", "all", "claude", "red", [], ["x"], ["claude"], [1], [[]], 1, True, None, {}]
    values += [0.5, "deny", *({key: v} for key in ("a", "webfetch", "size") for v in values)]
    values += [{key: value} for key in ("a", "webfetch") for value in ("ask", *values)]
    for key, rules in schemas.keys(name).items():
        if "$ref" in str(rules):
            continue  # Only editors use the schema of task files.
        for value in values:
            is_valid = not list(schemas.bad_values(name, {key: value}))
            assert is_valid == Draft202012Validator(rules).is_valid(value), (key, value)
