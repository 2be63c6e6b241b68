"""A project passes its real formatters and linters after `init`, and their fixes change nothing."""

import json
import shutil
import sys

import pytest

from agentgen.hosts import HOSTS
from agentgen.tooling import norecursedirs
from harness.machine import REPO, read_tree

MODULES = REPO / ".cache/linters/node_modules"
PROGRAMS = {
    "prettier": ("prettier/bin/prettier.cjs", "--check .", "--write ."),
    "eslint": ("eslint/bin/eslint.js", "--max-warnings 0 .", "--fix ."),
    "eslint-8": ("eslint-8/bin/eslint.js", "--max-warnings 0 .", "--fix ."),
    "biome": ("@biomejs/biome/bin/biome", "ci --error-on-warnings .", "check --write --unsafe ."),
    "biome-1": ("biome-1/bin/biome", "ci .", "check --write --unsafe ."),
    "markdownlint": ("markdownlint-cli/markdownlint.js", "--dot .", "--dot --fix ."),
    "markdownlint-cli2": (
        "markdownlint-cli2/markdownlint-cli2-bin.mjs",
        "**/*.md",
        "--fix **/*.md",
    ),
    "tsc": ("typescript/bin/tsc", "--noEmit", "--noEmit"),
}


def package(**scripts):
    return json.dumps({"scripts": scripts}, indent=2) + "\n"


HOOKS = "repos:\n  - repo: meta\n    hooks:\n      - id: identity\n"
WIDE_HOOKS = "repos:\n    - repo: meta\n      hooks:\n          - id: identity\n"
STYLED_ESLINT = """\
import { defineConfig } from 'eslint/config'

const config = defineConfig([
    {
        rules: {
            'comma-dangle': 'error',
            indent: ['error', 4],
            'max-len': 'error',
            quotes: ['error', 'single']
        }
    }
])

export default config
"""
SCRIPTS_ONLY = '{ files: ["**/*.js"], languageOptions: { sourceType: "commonjs" } }'
BIOME_WITH_OVERRIDES = """\
{
  // Ours.
  "overrides": [
    {
      "includes": ["**"],
      "linter": { "enabled": true }
    }
  ],
  "formatter": { "indentStyle": "space" }
}
"""
# Each has the programs that it passes, and its files.
PROJECTS = {
    "prettier-by-script": (
        ["prettier"],
        {"package.json": package(lint="prettier --check ."), ".pre-commit-config.yaml": HOOKS},
    ),
    "prettier-and-eslint-with-a-style": (
        ["prettier", "eslint"],
        {
            ".prettierrc": "semi: false\nsingleQuote: true\ntabWidth: 4\ntrailingComma: none\n",
            ".prettierignore": ".prettierrc\r\nnode_modules",
            "eslint.config.mjs": STYLED_ESLINT,
            ".pre-commit-config.yaml": WIDE_HOOKS,
        },
    ),
    "prettier-with-gits-list": (
        ["prettier --ignore-path .gitignore"],
        {"package.json": package(lint="prettier --ignore-path .gitignore -c ."), ".gitignore": ""},
    ),
    "prettier-with-its-own-list": (
        ["prettier --ignore-path ci/skip"],
        {"package.json": package(lint="prettier --ignore-path ./ci/skip -c ."), "ci/skip": ""},
    ),
    "eslint-on-one-line": (
        ["eslint", "prettier"],
        {
            "eslint.config.js": f"module.exports = [{SCRIPTS_ONLY}];\n",
            ".prettierrc": '{ "printWidth": 100 }\n',
        },
    ),
    "eslint-from-a-preset": (
        ["eslint"],
        {
            "preset.mjs": f"export default async () => [{SCRIPTS_ONLY}];\n",
            "eslint.config.mjs": 'import all from "./preset.mjs";\nexport default all({\n});\n',
        },
    ),
    "eslint-that-counts-on-the-order": (
        ["eslint"],
        {
            "eslint.config.mjs": "const config = [\n  { rules: {} },\n];\n"
            'config[0].rules["no-var"] = "error";\nexport default config;\n'
        },
    ),
    "eslint-legacy": (["eslint-8"], {".eslintrc.json": '{"ignorePatterns": ["!.*"]}', "a.js": ""}),
    "biome-with-no-settings": (["biome"], {"package.json": '{ "scripts": { "a": "biome ci" } }'}),
    "biome-with-empty-settings": (["biome"], {"biome.json": "{}\n", "a.json": "{}\n"}),
    "biome-with-overrides": (["biome"], {"biome.jsonc": BIOME_WITH_OVERRIDES}),
    "biome-1": (["biome-1"], {"biome.json": '{\n\t"organizeImports": { "enabled": true }\n}\n'}),
    "markdownlint": (
        ["markdownlint", "markdownlint-cli2"],
        {".markdownlint.json": "{}", "README.md": "# A\n"},
    ),
    "markdownlint-cli2": (
        ["markdownlint-cli2"],
        {".markdownlint-cli2.cjs": 'module.exports = {ignores: ["a.md"]};', "a.md": "Bad."},
    ),
    "tsc": (
        ["tsc"],
        {"tsconfig.json": '{"compilerOptions": {"checkJs": true, "types": []}}', "a.ts": ""},
    ),
}


def lint(machine, command, fix=False):
    name, *options = command.split()
    script, check_arguments, fix_arguments = PROGRAMS[name]
    assert (MODULES / script).exists(), f"{name} is not installed; run scripts/setup"
    arguments = (fix_arguments if fix else check_arguments).split()
    done = machine.run(shutil.which("node"), MODULES / script, *options, *arguments)
    return done.returncode, done.stdout + done.stderr


def assert_all_pass(machine, commands, fix=False):
    for command in commands:
        code, printed = lint(machine, command, fix)
        assert code == 0, printed


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_still_passes(machine, cli, name):
    commands, files = PROJECTS[name]
    machine.write(files)
    (machine.project.parent / "node_modules").symlink_to(MODULES)
    assert_all_pass(machine, commands, fix=True)
    before = read_tree(machine.project)

    code, printed = cli("init")
    assert (code, "warning" in printed) == (0, False), printed
    after = read_tree(machine.project)
    assert_all_pass(machine, commands)
    assert_all_pass(machine, commands, fix=True)
    assert read_tree(machine.project) == after
    assert cli("check") == (0, "6 agents: valid and up to date.\n")

    if name != "tsc":  # It skips dot-folders by itself.
        machine.write({"agentgen.toml": "ignore_lines = false\n"})
        assert cli("generate")[0] == 0
        assert lint(machine, commands[0])[0] != 0
        machine.write(after)
    assert cli("remove")[0] == 0
    assert read_tree(machine.project) == before


def test_the_tools_at_a_monorepos_root_skip_each_project(machine, cli, monkeypatch):
    commands = ["prettier", "eslint", "markdownlint-cli2", "biome"]
    at_root = {
        ".prettierrc": "{}\n",
        ".markdownlint.json": "{}\n",
        "eslint.config.js": f"module.exports = [\n  {SCRIPTS_ONLY},\n];\n",
        "biome.json": '{\n  "formatter": { "enabled": false }\n}\n',
    }
    machine.write({**at_root, "apps/a b/go.mod": "", "apps/[c]/go.mod": ""})
    before = read_tree(machine.project)
    for folder in ("a b", "[c]"):
        monkeypatch.chdir(machine.project / "apps" / folder)
        assert cli("init")[0] == 0
    assert_all_pass(machine, commands)
    for folder in ("a b", "[c]"):
        monkeypatch.chdir(machine.project / "apps" / folder)
        assert [cli("check")[0], cli("remove")[0]] == [0, 0]
    assert read_tree(machine.project) == before


def test_pytest_and_mypy_find_nothing_of_ours(machine, cli):
    options = "[pytest]\nnorecursedirs = build\naddopts = --doctest-modules\n"
    test = "from conftest import A\ndef test_a() -> None:\n    assert A\n"
    machine.write({"pytest.ini": options, "tests/conftest.py": "A = 1\n", "tests/test_a.py": test})
    machine.write({"runtime/__init__.py": '"""\n>>> 1\n1\n"""\n'})
    cli("init")
    done = machine.run(sys.executable, "-m", "pytest", "-v", check=True)
    assert (" 2 passed" in done.stdout, ".agentgen" in done.stdout) == (True, False)
    done = machine.run(sys.executable, "-m", "mypy", "--strict", ".", check=True)
    assert "in 3 source files" in done.stdout


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("=a b", "=.agentgen a b"),
        (" =\n\ta\n\tb", " =\n\t.agentgen\n\ta\n\tb"),
        (' = "a b"', ' = ".agentgen a b"'),
        (" = ['a']", " = ['.agentgen', 'a']"),
        (' = [\n  "a",\n]', ' = [\n  ".agentgen",\n  "a",\n]'),
        (" = a .*", " = a .*"),
    ],
)
def test_pytests_list_gets_one_entry_in_its_own_style(old, new):
    old, new = (f"[pytest]\nnorecursedirs{value}\nother = 1\n" for value in (old, new))
    assert norecursedirs.with_entry(".agentgen", True, old) == new
    assert norecursedirs.with_entry(".agentgen", True, new) == new
    assert norecursedirs.with_entry(".agentgen", False, new) == old


def test_a_project_with_no_such_tool_gets_no_lines(machine, cli):
    machine.write({"package.json": package(test="node biometrics.js"), ".eslintrc.json": "{}"})
    cli("init")
    names = {path.name for path in machine.project.iterdir()} - {"package.json", ".eslintrc.json"}
    assert names == {".git", ".agentgen", ".claude", ".opencode", "agents", "agentgen.toml"}


def test_generate_follows_a_tool_that_comes_and_goes(machine, cli):
    cli("init")
    before = read_tree(machine.project)
    machine.write({".prettierrc": "{}"})
    assert cli("check")[1].startswith(".prettierignore:1: error stale")
    assert cli("generate")[1].startswith("wrote .prettierignore\n")
    (machine.project / ".prettierrc").unlink()
    assert cli("generate")[1].startswith("removed .prettierignore\n")
    assert read_tree(machine.project) == before


def test_lines_added_below_ours_are_kept(machine, cli):
    machine.write({".prettierignore": "dist\n"})
    cli("init")
    machine.write({".prettierignore": machine.read(".prettierignore") + "mine\n"})
    assert cli("check")[0] == 0
    cli("remove")
    assert machine.read(".prettierignore") == "dist\nmine\n"


LISTS = {
    ".prettierignore": "dist\n",
    ".markdownlint-cli2.jsonc": "{}\n",
    "eslint.config.js": "export default [\n  {},\n];\n",
    "biome.json": "{}\n",
    ".pre-commit-config.yaml": HOOKS,
}


@pytest.mark.parametrize(
    ("name", "ours", "mine"),
    [
        (".prettierignore", "/.agentgen/\n", ".claude/hooks/\n"),
        ("agents/.markdownlint-cli2.yaml", "ignores:\n", '  - "README.md"\n'),
        ("eslint.config.js", '".agentgen/",', ' "eslint.config.js",'),
        ("eslint.config.js", '".agentgen/",', " ...more,"),
        ("biome.json", '".agentgen/**",', ' "src/agents/**",'),
        (".pre-commit-config.yaml", "[.]agentgen/", "|vendor/"),
    ],
)
def test_a_path_added_among_ours_is_never_lost(machine, cli, name, ours, mine):
    machine.write(LISTS)
    cli("init", "--no-pool")
    edited = machine.read(name).replace(ours, ours + mine, 1)
    machine.write({name: edited})
    assert cli("generate")[1].endswith("up to date.\n")
    assert f"{name}:1: warning tool-settings" in cli("remove")[1]
    assert ours + mine in machine.read(name)


def test_the_paths_of_every_host_are_known_as_ours(machine, cli):
    machine.write(LISTS)
    before = read_tree(machine.project)
    cli("init", "--host", ",".join(HOSTS))
    assert "warning" not in cli("remove")[1]
    assert read_tree(machine.project) == before


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("eslint --max-warnings 0", "--no-warn-ignored"),
        ("biome check --write", "--no-errors-on-unmatched"),
        ("eslint --max-warnings=0 --no-warn-ignored", None),
        ("eslint --fix", None),
    ],
)
def test_init_names_a_command_on_staged_files_that_fails_on_skipped_ones(
    machine, cli, command, flag
):
    settings = {"lint-staged": {"*.js": [command]}, "scripts": {"a": "eslint --max-warnings 0 ."}}
    machine.write({"package.json": json.dumps(settings)})
    warnings = [line for line in cli("init")[1].splitlines() if "tool-settings" in line]
    assert [flag in line for line in warnings] == ([True] if flag else [])


def test_lines_for_prettier_never_reach_gitignore_through_a_link(machine, cli):
    machine.write({".gitignore": "dist\n"})
    (machine.project / ".prettierignore").symlink_to(".gitignore")
    cli("init")
    assert machine.read(".gitignore") == "dist\n"
    assert_all_pass(machine, ["prettier"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("eslint.config.js", 'export { default } from "x";\n', "add this one to it"),
        ("biome.json", '{"overrides": {', "not valid JSON"),
        (".prettierignore", "dist\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_kept(machine, cli, name, text, cause):
    machine.write({name: text})
    before = read_tree(machine.project)
    code, printed = cli("init")
    assert code == 0
    assert f"{name}:1: warning tool-settings" in printed
    assert cause in printed
    assert read_tree(machine.project)[name] == before[name]
