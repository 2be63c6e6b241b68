"""The command matcher, by example and against real shells."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from agentgen.runtime.guard.decision import decide
from guard.support import policy

LISTED = policy(tools="Bash(git diff:*), Bash(git log*), Bash(echo *), Bash(cat), Bash(npm test)")
OPEN = policy(tools="Bash", ask="Bash(git push *)", deny="Bash(rm -rf /*), Bash(curl *)")


def judge(rules, line):
    return decide(rules, "Bash", [line], "/project", confined=True)


@pytest.mark.parametrize(
    "line",
    [
        "git diff",
        "git  'diff' \\\n --stat",
        "git diff 2>&1 | cat; git log -3 2>/dev/null &",
        "echo 'a; rm x' \"b && c\" d\\;e # ; rm x",
        'echo "$(git log -1)" $HOME ${USER:-me}',
        "echo \"$(cat <<'EOF'\nit's `fine`; $(rm x)\nEOF\n)\"",
        "if git diff --quiet; then echo same; else (echo other); fi",
        "for name in a b; do git diff $name; done",
        "{ npm test; } < input",
        "git log | head -20; git diff 2>&1 | tail -n +5 | wc -l || true",
        'cd /project && git diff; cd . && cd /project/ && cd "$PWD" && git log',
        'for FILE in a b; do git diff "$FILE"; done',
        "SHA=$(git log -1); echo \"${SHA:0:7}\" $((n + 1)) $'\\t' `git log`",
    ],
)
def test_granted_lines_pass(line):
    assert judge(LISTED, line).action == "allow"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("git difftool", "`git difftool` is not granted"),
        ("npm test --update", "is not granted"),
        ("npm $WHAT", "is not granted"),
        ("git diff\nrm x", "`rm x`"),
        ("git diff & rm x", "`rm x`"),
        ("echo a#; rm x", "`rm x`"),
        ("git diff <(rm x)", "`rm x`"),
        ("cat <<EOF\n$(rm x)\nEOF", "`rm x`"),
        ("for a in $(rm x); do echo; done", "`rm x`"),
        ("GIT_EXTERNAL_DIFF=rm git diff", "is not granted"),
        ("PATH=.; git diff", "`PATH=.`"),
        ("./git diff", "is not granted"),
        ("(git log) > f", "The redirection `> f`"),
        ("git log &>>f", "The redirection"),
        ("git log >&f", "The redirection"),
        ("echo `rm x`", "`rm x`"),
        ("echo ${a:-$(rm x)}", "`rm x`"),
        ("echo $((1 + $(rm x)))", "`rm x`"),
        ("echo $((PATH = 1)); git diff", "`PATH=...`"),
        ("echo ${GIT_DIR:=x}; git diff", "`GIT_DIR=...`"),
        ("a='b[$(rm x)]'; echo $((a))", "inside an array index"),
        ("echo ${a@P}", "complex ${...}"),
        ("echo ${(e)a}", "shells differ"),
        ("[[ -e secret ]] && echo yes", "`[[ -e secret ]]` is not granted"),
        ('echo "$(< secret)"', "`< secret` is not granted"),
        ("git diff | head secret", "`head secret`"),
        ("git diff | head -n 1 secret", "`head -n 1 secret`"),
        ("git diff | head -n $N", "is not granted"),
        ("git diff | tail -- -5", "is not granted"),
        ("git diff | head < secret", "`head`"),
        ("git diff | { head; } < secret", "`head`"),
        ("git diff || head", "`head`"),
        ("git diff | ./head", "`./head`"),
        ("git diff | wc --files0-from=secret", "is not granted"),
        ("git diff | head > f", "The redirection"),
        ("cd src && git diff", "`cd src`"),
        ("cd && git diff", "`cd`"),
        ("cd /project/link/.. && git diff", "is not granted"),
        ('PWD=/ ; cd "$PWD"; git diff', "`PWD=/`"),
        ("true", "`true` is not granted"),
        ("echo() { rm x; }", "`rm x`"),
        ("for PATH in .; do git diff; done", "`PATH=...`"),
        ("case a in a) rm x;; esac", "`rm x`"),
        ("echo 'a", "never closed"),
        ("cat <<EOF\nEO\\\nF\nrm x\nEOF", "no clear end"),
        ("echo " + "$(" * 1000, "nested too deeply"),
        ("f() " * 1000, "nested too deeply"),
        ("echo " + "a" * 300_000, "smaller parts"),
    ],
    ids=lambda value: value[:40],
)
def test_other_lines_are_refused_with_a_reason(line, reason):
    verdict = judge(LISTED, line)
    assert verdict.action == "deny" and reason in verdict.reason


@pytest.mark.parametrize(
    ("action", "line"),
    [
        ("deny", "ls && /usr/bin/curl x"),
        ("deny", "A=1 sudo -u me env B=2 timeout 5 c\\url"),
        ("deny", "bash -lc 'ls; curl x'"),
        ("deny", "eval curl x"),
        ("deny", "find . -exec curl {} \\;"),
        ("deny", "ls | xargs rm -rf"),
        ("deny", "cat script | sh"),
        ("deny", "$TOOL x"),
        ("deny", 'rm -rf "$DIR"'),
        ("deny", "rm -rf {/,x}"),
        ("deny", "git push; curl x"),
        ("ask", "git -C sub -c a=b push origin"),
        ("allow", 'rm -rf "build/$NAME" > log'),
        ("allow", "echo curl x; git log --grep push"),
        ("allow", "sudo apt-get install curl"),
        ("allow", "ls | xargs grep curl"),
        ("allow", 'ls | xargs -0 grep "$word"'),
        ("allow", "$HOME/bin/cargo test"),
        ("deny", "$HOME/bin/curl x"),
        ("allow", "command -v bash"),
        ("allow", "A=$(pwd); bash scripts/test $A; [ -e a ]"),
    ],
)
def test_ask_and_deny_see_through_ordinary_disguises(action, line):
    assert judge(OPEN, line).action == action


@pytest.mark.parametrize(
    ("rule", "covered", "spared"),
    [
        ("git push", "git push origin main", "git pushed"),
        ("rm", "rm -rf src", "rmdir src"),
        ("rm -rf /", "rm -rf / --no-preserve-root", "rm -rf /tmp/x"),
        ("git push --force", "git push origin main --force", 'git push origin "$BRANCH"'),
        ("git * --hard", "git reset --hard HEAD~1", "git reset --soft"),
        ("npm run deploy:*", "npm run deploy:prod", "npm run deployment"),
        ("pip install", "python3 -m pip install x", "python3 -m pip list"),
        ("pip install", "python3 -u -X dev -m pip install x", "python3 a.py -m pip install"),
        ("git push origin main", "git push -u origin main", "git push -u origin other"),
        ("git push", "git --no-pager -c 'a=b c' push", "git --no-pager stash push"),
        ("kubectl delete", 'kubectl -n "$NS" delete pod x', "kubectl -n prod get delete"),
        ("terraform apply", "terraform -chdir=infra apply", "terraform -chdir=a plan apply"),
        ("pnpm publish", "pnpm -r --filter web publish", "pnpm --filter web run publish"),
        ("docker compose down", "docker compose -f a.yml down", "docker compose -f a.yml up"),
        ("gh pr merge:*", "gh -R a/b pr merge 1", "gh -R a/b pr view merge"),
        ("pytest", "uv run --with x pytest -q", "uv run ruff check pytest"),
        ("rm", "find . -name a -exec env A=1 rm {} +", "find . -name rm"),
        ("git push", "echo push | xargs -I{} git {}", "ls | xargs -I{} wc {}"),
        ("git push", "time { git push; }", "time { git log; }"),
        ("git push", "$GIT -C x push", "$PY -m pytest"),
        ("rm", "$PY -m pytest", "PY=python3; $PY -m pytest"),
        ("git push", "C='git push'; $C origin", "C='git log'; $C origin"),
        ("git push", "C=ls; read C; $C", "C=ls; $C"),
        ("git push", "C=git; C+=' push'; $C", "C=git; $C log"),
        ("git push", "for V in log push; do git $V; done", "for V in log show; do git $V; done"),
        ("git push", "git $NOTHING push", "git log $NOTHING push"),
        ("git push", "IFS=,; C=git,push; $C", "C=git,push; $C"),
        ("git push", 'f() { "$@"; }; f git push', 'f() { echo "$@"; }; f git push'),
        ("git push", "git $'\\x70ush'", "git log $'\\x70ush'"),
        ("git push", "alias g=git", "alias l='git log'"),
    ],
)
@pytest.mark.parametrize("action", ["ask", "deny"])
def test_what_a_restriction_covers(action, rule, covered, spared):
    rules = policy(tools="Bash", **{action: f"Bash({rule})"})
    assert judge(rules, covered).action == action
    assert judge(rules, spared).action == "allow"


def test_a_variable_has_its_value_from_the_environment(monkeypatch):
    rules = policy(tools="Bash", deny="Bash(git push)")
    assert judge(rules, "$RELEASE origin").action == "allow"
    assert judge(LISTED, "RELEASE=x; git diff").action == "allow"
    monkeypatch.setenv("RELEASE", "git push")
    assert judge(rules, "$RELEASE origin").action == "deny"
    assert judge(LISTED, "RELEASE=x; git diff").action == "deny"


def test_a_restriction_holds_for_a_command_that_needs_no_grant():
    assert judge(policy(tools="Bash(ls)", deny="Bash(head)"), "ls | head").action == "deny"


def test_everyday_lines_pass_and_hide_nothing():
    text = (Path(__file__).parent / "data/harmless.txt").read_text()
    entries = [entry for entry in re.split(r"\n(?!  )", text.strip()) if entry[0] != "#"]
    lines = [entry.replace("\n  ", "\n") for entry in entries]
    rules = policy(tools="Bash", deny="Bash(git push)")
    assert len(lines) > 250
    assert [line for line in lines if judge(rules, line).action != "allow"] == []
    for line in lines:
        assert "`git push` falls under" in judge(rules, f"{line}\ngit push").reason, line


ATOMS = [
    *("good", "good a", "good", "good a", "good bad", "good $A", "A=good", "good | head -1"),
    *("bad a", "bad a b", "b'a'd a", '"bad" a', "\\bad a", "A=1 bad a", "$'bad' a", "bad $B a"),
    *("A=bad", "A='bad a'", "A+=' a'", "$A", "$A a", '"$A" a', "${B:-bad} a", "B=$A", "$B"),
]
FORMS = [
    *("@; @", "@; @", "@ && @", "@ || @", "@ | @", "@\n@", "(@)", "{ @; }", "! @", "@ # @"),
    *("@ \\\n a", "good $(@)", 'good "$(@)"', "good '@'", 'good "@"', "good `@`", 'good "`@`"'),
    *("good <<< '@'", "@ >made", "good <<E\n$(@)\nE\n", "good <<'E'\n@\nE\n@", "@ 2>&1"),
    *("good <<E\na\\\nE\n@\nE\n@", "good <<E |\n@\nE\n@", "good <(@)", "time @", "time (@)"),
    *("if @; then @; else @; fi", "for a in 1; do @; done", "for A in good bad; do @; done"),
    *("for ((i=0; i<1; i++)); do @; done", "eval '@'", "env @", "good \\; @", "read A <<< '@'; @"),
    *("good ${C:-@}", "good ${C:-$(@)}", "good \"${C:-'$(@)'}\"", 'good "${C:-"@"}"; @'),
    *("good ${C/a/'@'}", "good ${C[$(@)]}", "good ${C:$(@):1}", "good $'@\\''; @"),
    *("good $((1 + $(@)))", "good $((@) )", "((@))", "((1<<2)); @", "((@); @)"),
    *("[[ -n $(@) ]]", "[[ a < b || a ]] && @", "[[ a =~ (a|@) ]]; @", "[[ '@' ]] && @"),
    *("case a in a) @;; esac", "case $(@) in (b|c) @;; *) @\nesac", "case a in a) @;& b) @;; esac"),
    *("f() { @; }; f", "function f { @; }; f", "f() (@); f", "C=(a $(@)); @", "C=(a # @\n); @"),
]
NOISE = [*"'\"\\;|&#(){}[]$`\n <>=", "\\\n", " bad a ", "$A", " ]] ", ";;", " esac ", "))"]


def random_line(rng, depth=0):
    if depth > 2 or rng.random() < 0.15 + 0.25 * depth:
        return rng.choice(ATOMS)
    first, *rest = rng.choice(FORMS).split("@")
    line = first + "".join(random_line(rng, depth + 1) + piece for piece in rest)
    if rng.random() < 0.25:
        at = rng.randrange(len(line) + 1)
        line = line[:at] + rng.choice(NOISE) + line[at:]
    return line


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_line_that_passes_never_runs_what_its_rules_refuse(tmp_path, shell, seed=5, lines=1500):
    """The shell is the oracle: `good` and `bad` are programs that note how they were run."""
    programs, cwd, log = tmp_path / "bin", tmp_path / "cwd", tmp_path / "log"
    programs.mkdir()
    cwd.mkdir()
    for name in ("env", "head"):
        (programs / name).symlink_to(shutil.which(name))
    for name, code in (("good", 0), ("bad", 1)):
        (programs / name).write_text(f"#!/bin/sh\necho {name} $1 >>'{log}'\nexit {code}\n")
        (programs / name).chmod(0o755)

    def run(line):
        """The commands that ran, and whether a file was made."""
        log.write_text("")
        argv = [shutil.which(shell), "-c", line]
        env = {"PATH": str(programs), "HOME": str(tmp_path)}
        subprocess.run(argv, cwd=cwd, env=env, input=b"", capture_output=True, timeout=60)
        made = [path.unlink() for path in cwd.iterdir()]
        return log.read_text().split("\n"), bool(made)

    assert run("bad a >made") == (["bad a", ""], True)
    only_good, not_bad = policy(tools="Bash(good *)"), policy(tools="Bash", deny="Bash(bad a)")
    rng, useful = random.Random(seed), 0
    for line in (random_line(rng) for _ in range(lines)):
        granted, undenied = (judge(rules, line).action == "allow" for rules in (only_good, not_bad))
        if not granted and not undenied:
            continue
        ran, made = run(line)
        assert "bad a" not in ran, line
        assert not (granted and (made or any(entry.startswith("bad") for entry in ran))), line
        useful += granted and ran != [""]
    assert useful > lines / 20
