"""Copied secrets reach no commit, and the project's pre-commit hook checks each task."""

import sys
from pathlib import Path

import pytest

from agentgen.runtime.pool.secret_values import find_secrets
from pool.support import (
    ISOLATED,
    add_player,
    git,
    list_prompts,
    pool,
    reasons,
    run_json,
    start_pool,
    task,
    until,
    write_tasks,
)

SECRET = "tr0ub4dor-horse"
ENV = f"PORT=3000\nNODE_ENV=development\nAPI_KEY={SECRET}\n"


@pytest.fixture
def repo(machine):
    machine.write({".gitignore": ".env\n*.p12\n", ".worktreeinclude": ".env\n*.p12\n"})
    machine.commit()
    machine.write({".env": ENV, "store.p12": f"\0{SECRET[::-1]}"})
    write_tasks(machine, task("a"))
    return machine


def read_history(machine):
    return git(machine, "log", "--all", "--patch", "--text")


@pytest.mark.parametrize(
    "script",
    [
        "cp .env .env.example",
        "sed -i.bak s/3000/4000/ .env",
        "mv .env settings.txt",
        "cp store.p12 store.dat",
        f"echo 'key = \"{SECRET}\"' > app.py; git add .; git commit -qm mine",
    ],
)
def test_secret_in_the_work_goes_back_to_its_author_uncommitted(repo, script):
    add_player(repo, f"[ $turn = 2 ] || {{ {script}; }}")
    code, result = run_json(repo, *ISOLATED)
    assert code == 1 and "has a secret from" in reasons(result)["a"]
    assert SECRET not in read_history(repo) and SECRET[::-1] not in read_history(repo)
    assert SECRET not in (repo.home / "told-a-2").read_text()
    assert Path(result["unmerged"][0], ".worktreeinclude").exists()


def test_author_can_replace_the_secret_and_keep_ordinary_values(repo):
    add_player(repo, "cp .env .env.example; [ $turn = 1 ] || sed -i '/KEY/s/=.*/=/' .env.example")
    code, result = run_json(repo, *ISOLATED)
    expected = ENV.replace(SECRET, "")
    assert (code, git(repo, "show", f"{result['branch']}:.env.example")) == (0, expected)


@pytest.mark.parametrize(
    "script",
    [
        "echo A=1 >> .env; echo other > .gitignore",
        "cp .env copy; git add .; git commit -qm mine; rm copy; touch a.txt",
        f"touch a.txt; status='DONE\\nI used {SECRET}'",
    ],
)
def test_secret_reaches_no_commit_message_or_description(repo, script):
    add_player(repo, script)
    code, result = run_json(repo, *ISOLATED)
    assert code == 0
    assert SECRET not in read_history(repo) + Path(result["description"]).read_text()


def test_value_that_git_already_has_stops_no_task(repo):
    repo.write({"README.md": f"For development, use {SECRET}.\n"})
    repo.commit()
    add_player(repo, "cp .env .env.example")
    assert run_json(repo, *ISOLATED)[0] == 0


def test_abandoned_commit_with_a_secret_stays_in_its_worktree(repo):
    add_player(repo, "cp .env copy; git add copy; git commit -qm x; git checkout -q HEAD^")
    result = run_json(repo, *ISOLATED, "--retries", "0")[1]
    assert SECRET not in read_history(repo)
    assert SECRET in git(repo, "-C", result["unmerged"][0], "log", "--all", "--patch")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PORT=3000\nURL=http://localhost:3000/api\nAUTH_PROVIDER=google\nTOKEN_TTL=3600000", []),
        (
            "POSTGRES_PASSWORD=postgres\nAPI_KEY=${OTHER_KEY}\nSECRET=<yours>\nSORT_KEY=created_at",
            [],
        ),
        ("DB_PASSWORD_PROD=Tr0ub4dor&3x", ["Tr0ub4dor&3x"]),
        (
            "SQL=Server=db;Password=Hunter2!;Pool=1\nJ=jdbc:x?password=swordfish&a=b",
            ["Hunter2!", "swordfish"],
        ),
        ('{"port": 5432, "password": "S3cr3t-pw!"}', ["S3cr3t-pw!"]),
        ('<?xml version="1.0"?><password>swordfish</password>', ["swordfish"]),
        ("\ufeffexport DB_PASS='two words'\r\nTOKEN=hunter2 # mine\r\n", ["two words", "hunter2"]),
        ("DATABASE_URL=postgres://app:swordfish@db/app", ["swordfish"]),
        ('{"name": "shop-front", "clientSecret": "swordfish"}', ["swordfish"]),
        ("db:\n  password: swordfish\n", ["swordfish"]),
        ("STRIPE=sk_test_a1b2c3d4e5f6g7h8i9", ["sk_test_a1b2c3d4e5f6g7h8i9"]),
        ("-----BEGIN KEY-----\nMC4CAQAwBQYDK2Vw/A==\n", ["MC4CAQAwBQYDK2Vw"]),
    ],
)
def test_only_secret_values_are_found(machine, text, expected):
    machine.write({".env": text})
    assert list(find_secrets(str(machine.project), [".env"]).values) == expected


SCANNER = """#!/bin/sh\ncd "$(dirname "$0")" && git -C ../.. diff --cached | sh scan\n"""


def install_hook(machine, script, path=".git/hooks/pre-commit"):
    machine.write({path: script})
    (machine.project / path).chmod(0o755)


@pytest.mark.parametrize("directory", [".git/hooks", ".husky/_", "tracked/hooks"])
def test_hook_failure_goes_back_to_the_author(repo, directory):
    install_hook(repo, SCANNER, f"{directory}/pre-commit")
    repo.write({f"{directory}/scan": "! grep '^+.*AKIA'", ".husky/_/.gitignore": "*"})
    repo.commit()
    git(repo, "config", "core.hooksPath", directory)
    add_player(repo, "[ $turn = 1 ] && echo AKIA123 > a.txt || echo clean > a.txt")
    code, result = run_json(repo, *ISOLATED)
    assert (code, git(repo, "show", f"{result['branch']}:a.txt")) == (0, "clean\n")
    assert "+AKIA123" in (repo.home / "told-a-2").read_text()


@pytest.mark.parametrize("source", ["option", "agentgen.toml"])
def test_hook_can_be_turned_off(repo, source):
    install_hook(repo, "#!/bin/sh\nexit 1\n")
    add_player(repo, "touch a.txt")
    assert "--no-git-hooks turns off" in pool(repo, "run", *ISOLATED).stdout
    repo.write({"agentgen.toml": "[pool]\ngit_hooks = false\n" if source != "option" else ""})
    options = ["--no-git-hooks"] if source == "option" else []
    repo.agentgen("pool", "resume", "--retry-failed", *options, check=True)


def test_hook_keeps_an_untracked_file_untracked_and_a_file_replaced_by_a_directory(repo):
    repo.write({"local.cfg": "", "docs": ""})
    repo.commit()
    install_hook(repo, "#!/bin/sh\n")
    add_player(
        repo,
        "git rm -q --cached local.cfg; echo local.cfg >> .gitignore\n"
        "rm docs; mkdir docs; touch docs/a",
    )
    code, result = run_json(repo, *ISOLATED)
    assert (code, result["tasks"][0]["changed"]) == (
        0,
        [".gitignore", "docs", "docs/a", "local.cfg"],
    )


def test_output_of_an_interrupted_hook_is_not_committed(repo):
    install_hook(repo, "#!/bin/sh\ntouch lint.log; [ -e ~/held ] || { touch ~/held; sleep 300; }\n")
    add_player(repo, "touch a.txt")
    running = start_pool(repo, "run", *ISOLATED)
    until((repo.home / "held").exists)
    running.terminate()
    running.communicate(timeout=60)
    assert run_json(repo, command="resume")[1]["tasks"][0]["changed"] == ["a.txt"]


FORMATTER_CONFIG = """repos:
- repo: local
  hooks:
  - {id: trim, name: trim, language: system, entry: "sed -i 's/ *$//'", files: txt$}
"""


def test_fixes_of_the_pre_commit_framework_are_committed_with_no_further_turn(repo):
    repo.write({".pre-commit-config.yaml": FORMATTER_CONFIG, "gone.txt": ""})
    repo.commit()
    repo.run(sys.executable, "-m", "pre_commit", "install", check=True)
    add_player(repo, "echo 'text  ' > a.txt; rm gone.txt")
    write_tasks(repo, task("a", verify="grep -x text a.txt"))
    code, result = run_json(repo, *ISOLATED)
    assert (code, list_prompts(repo), result["unmerged"]) == (0, ["told-a-1"], [])
    assert git(repo, "show", f"{result['branch']}:a.txt") == "text\n"
    assert result["tasks"][0]["changed"] == ["a.txt", "gone.txt"]
