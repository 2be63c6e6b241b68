"""What the plugin writes into OpenCode 1's config must pass its schema, or the screen exits."""

import json
import random

from agentgen.hosts.opencode import SCHEMA
from agentgen.runtime.hosts.opencode.permission import action_of, block, rules_for
from agentgen.runtime.hosts.opencode.tools import KEYS
from agentgen.runtime.rules import ACTIONS, strictest
from guard.support import OpenCode, definition, generate, policy
from harness.screen import Screen, wait_until

NAMES = [tool for tools in KEYS.values() for tool in tools] + ["mcp__web", "mcp__doom__loop"]
PATTERNS = ["Bash(git *)", "Read(src/**)", "Edit(*.lock)", "Agent(qa)"]
HOST_KEYS = [*KEYS, "doom_loop", "external_directory", "list", "plan_enter", "web_get"]
WILD_KEYS = ["*", "web*", "*_*", "?odo*", "doom_*"]
SERVERS = ["web", "doom", "my.db"]


def is_accepted(permission):
    return not list(SCHEMA.bad_values({"permission": permission}))


def random_rules(rng):
    pool = ["all", *NAMES, *PATTERNS]
    sizes = {"tools": rng.randint(1, 5), "ask": rng.randint(0, 4), "deny": rng.randint(0, 2)}
    return {key: ", ".join(rng.sample(pool, size)) for key, size in sizes.items()}


def random_config(rng):
    """A `permission` block that the host accepts from a user."""
    config = {}
    for key in rng.sample(HOST_KEYS + WILD_KEYS * 2, rng.randint(0, 5)):
        patterns = rng.sample(["*", "git *", "https://*", "?"], rng.randint(1, 3))
        value = {pattern: rng.choice(ACTIONS) for pattern in patterns}
        is_map = rng.random() < 0.6 and is_accepted({key: value})
        config[key] = value if is_map else rng.choice(ACTIONS)
    return config


def test_any_definition_under_any_config_gives_a_valid_block_that_is_no_looser():
    rng = random.Random(10)
    for _ in range(400):
        rules, users, own = random_rules(rng), random_config(rng), random_config(rng)
        config = {"permission": users, "servers": SERVERS, "worktree": "/project"}
        built = block(policy(**rules), {**own, "?*": "deny"}, config)
        assert is_accepted(built), (rules, users, own)
        for key, text in [("webfetch", "https://x"), ("bash", "git x"), ("todowrite", "*")] + [
            (key, "*") for key in ("task", "web_get")
        ]:
            before = action_of(rules_for(key, users, own), text)
            after = action_of(rules_for(key, users, built), text)
            assert strictest(before, after) == after, (key, rules, users, own)


# Tries each key with a map on the host's own config, through the request that its screen makes.
PROBE = """
import { writeFileSync } from "node:fs";
export const Probe = async ({ client }) => ({
  config: async (config) => {
    setTimeout(async () => {
      const accepted = {};
      for (const key of %s) {
        config.agent.probe = { permission: { [key]: { "*": "ask" } } };
        accepted[key] = (await client.config.get()).response.ok;
      }
      delete config.agent.probe;
      writeFileSync(%s, JSON.stringify(accepted));
    });
  },
});
"""


def test_our_schema_refuses_just_the_keys_that_the_host_does(machine, model):
    keys, result = HOST_KEYS + WILD_KEYS, machine.home / "accepted.json"
    probe = PROBE % (json.dumps(keys), json.dumps(str(result)))
    machine.write({".opencode/plugins/probe.js": probe})
    model.script = lambda request: wait_until(result.exists) or "ok"
    machine.opencode("go", check=True)
    ours = {key: is_accepted({key: {"*": "ask"}}) for key in keys}
    assert json.loads(result.read_text()) == ours
    assert not ours["doom_loop"]


def test_the_screen_starts_with_random_definitions_and_rules(machine, model):
    rng = random.Random(11)
    agents = {}
    while len(agents) < 40:
        rules = {key: value for key, value in random_rules(rng).items() if value}
        agents[f"a{len(agents)}"] = definition(**rules)
    generate(machine, **agents)
    own = {name: {"permission": random_config(rng)} for name in agents}
    mcp = {name: {"type": "local", "command": ["true"], "enabled": False} for name in SERVERS}
    wild = {"*": {"*": "ask", "git *": "allow"}, "web*": {"https://*": "deny"}}
    OpenCode.configure(machine, permission=wild, agent=own, mcp=mcp)
    with Screen(machine, "opencode") as screen:
        screen.wait("Ask anything")
