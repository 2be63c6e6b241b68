"""The time that the guard adds to one tool call, against a bare start of the same Python."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from measure import Command, Row, compare, ms

from harness.machine import Machine  # isort: skip

RUNS = 40
AGENTS = {
    "builder": "tools: all",
    "qa": "tools: Read, Glob, Grep, Bash",
    "differ": "tools: Bash(git diff *), Bash(true *)\ndeny: Bash(git push *)",
    "front": "tools: Read, Edit(frontend/**)\ndeny: Read(secrets/**)",
}
LINE = "true --stat && true -n 5 | true"
BOTH_HOOKS = 'for hook; do printf %s "$0" | sh -c "$hook" & done; wait'
# Each case: what it is, the agent, the tool, and how many Python starts it may cost.
CASES = [
    ("unrestricted agent", "builder", "Bash", 1),
    ("path patterns", "front", "Edit", 6),
    ("read-only shell", "qa", "Bash", 6),
    ("command patterns and read-only shell", "differ", "Bash", 6),
]
# Drives the real plugin as OpenCode does, and prints the median time of a call.
DRIVER = """
import { spawnSync } from "node:child_process";
const [plugin, directory, agent, tool, line, runs] = process.argv.slice(2);
const hooks = await (await import(plugin)).default.server({ directory, worktree: directory });
const config = { agent: { [agent]: {}, qa: {} } };
await hooks.config(config);
await hooks["chat.params"]({ sessionID: "s", agent, message: { agent } });
const call = { tool, sessionID: "s", callID: "c" };
const shell = (path, env) => {
  if (tool === "bash" && spawnSync(path, ["-c", line], { env }).status !== 0) throw Error(path);
};
const time = async (job) => {
  const start = performance.now();
  await job();
  return (performance.now() - start) / 1000;
};
const rounds = [];
for (let n = 0; n < Number(runs); n++) {
  const guarded = await time(async () => {
    const env = {};
    await hooks["tool.execute.before"](call, { args: { command: line, filePath: "frontend/a" } });
    await hooks["shell.env"](call, { env });
    shell(config.shell, { ...process.env, ...env });
    await hooks["tool.execute.after"](call, {});
  });
  const plain = await time(() => shell(process.env.SHELL, process.env));
  rounds.push([guarded - plain, await time(() => spawnSync("python3", ["-c", "pass"]))]);
}
const median = (n) => rounds.map((round) => round[n]).sort((a, b) => a - b)[rounds.length >> 1];
console.log(JSON.stringify([median(0), median(1)]));
"""


def row(what, added, python, limit):
    target = f"under {limit}x" if limit == 1 else f"at most {limit}x"
    against = f"python3 -c pass: {ms(python)}"
    return Row(what, ms(added), against, f"{added / python:.2f}x", target, added <= limit * python)


def claude(machine, agent, tool):
    """Both hooks, in parallel as the host runs them, plus what confinement adds to the command."""
    plugin = machine.home / ".claude/skills/agentgen-guard"
    project_hook, check = (
        json.loads(path.read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
        for path in (machine.project / ".claude/settings.json", plugin / "hooks/hooks.json")
    )
    script = machine.home / ".claude/session-env/s/sessionstart-hook-0.sh"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text("")
    project = str(machine.project)
    env = machine.env | {"CLAUDE_PROJECT_DIR": project, "CLAUDE_ENV_FILE": str(script)}
    env["CLAUDE_PLUGIN_ROOT"] = str(plugin)
    start = json.dumps({"hook_event_name": "SessionStart"}, separators=(",", ":"))
    machine.run("sh", "-c", check, stdin=start, env=env, check=True)
    given = {"command": LINE} if tool == "Bash" else {"file_path": "frontend/a"}
    event = {"session_id": "s", "cwd": project, **({"agent_type": agent} if agent else {})}
    event |= {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": given}
    event["tool_use_id"] = "toolu_1"
    stdin = json.dumps(event, separators=(",", ":"))
    answer = json.loads(machine.run("sh", "-c", check, stdin=stdin, env=env).stdout.strip() or "{}")
    output = answer.get("hookSpecificOutput", {})
    assert "permissionDecision" not in output, output
    line = output.get("updatedInput", {}).get("command", LINE)
    hook, guarded, plain, python = compare(
        Command(["sh", "-c", BOTH_HOOKS, stdin, project_hook, check], machine.project, env),
        Command(["/bin/bash", "-c", f"{script.read_text()}{line}"], machine.project, env),
        Command(["/bin/bash", "-c", LINE], machine.project, env),
        Command(["python3", "-c", "pass"], machine.project, env),
        runs=RUNS,
    )
    return hook.seconds + (guarded.seconds - plain.seconds) * (tool == "Bash"), python.seconds


def opencode(machine, agent, tool):
    plugin = shutil.copy(
        machine.project / ".opencode/plugins/agentgen-guard.js",
        machine.project / ".opencode/plugins/guard.mjs",
    )
    (machine.home / "driver.mjs").write_text(DRIVER)
    arguments = (plugin, machine.project, agent, tool.lower(), LINE, RUNS)
    done = machine.run(shutil.which("node"), machine.home / "driver.mjs", *arguments, check=True)
    os.unlink(plugin)
    return json.loads(done.stdout)


def run():
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder).resolve())
        for name, rules in AGENTS.items():
            text = f"---\ndescription: Use to measure.\n{rules}\n---\nWork.\n"
            machine.write({f"agents/base-{name}.md": text})
        machine.write({".gitignore": "build/\n"})
        machine.agentgen("generate", check=True)
        # The dearer and more usual case: the agent's private layer already holds a build.
        confine = ("python3", machine.launcher, "guard", "confine", "s", machine.project)
        machine.run(
            *confine, "sh", "-c", "mkdir build && cd build && touch $(seq 1000)", check=True
        )
        yield row("Claude Code: main conversation", *claude(machine, None, "Bash"), 1)
        for title, measure in (("Claude Code", claude), ("OpenCode", opencode)):
            for what, agent, tool, limit in CASES:
                yield row(f"{title}: {what}", *measure(machine, agent, tool), limit)
