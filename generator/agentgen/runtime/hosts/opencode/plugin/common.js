// What the guard's plugin shares between OpenCode 1 and 2.
import { exec, execFile } from "node:child_process";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const LOCK = "?*";
const LOCK_LINE = /^ +["']\?\*["']: deny$/m;
const TIMEOUT_MS = 30000;
const POLICY_FORMAT = 2;
const PLUMBING = ["invalid", "StructuredOutput"]; // The host's own ways to answer the model.
const MAIN = fileURLToPath(new URL("../../../main.py", import.meta.url));

export const limits = { timeout: TIMEOUT_MS, killSignal: "SIGKILL", maxBuffer: 2 ** 28, windowsHide: true };
let python;

// On Windows, python3 is often missing, or only opens the Store.
async function findPython() {
  const script = "import sys; assert sys.version_info >= (3, 9); print(sys.executable)";
  for (const name of ["python3", "python", "py"]) {
    const found = await promisify(exec)(`${name} -I -S -X utf8 -c "${script}"`, limits).catch(() => {});
    if (found?.stdout.trim()) return found.stdout.trim();
  }
  throw new Error("it needs Python 3.9 or later, and found none as python3, python or py");
}

// The host asks about each tool of each agent, so a file is parsed again only when it changes.
const policyCache = new Map();
function readPolicies(path) {
  const { ino, ctimeMs, size } = statSync(path);
  const key = `${ino} ${ctimeMs} ${size}`;
  if (policyCache.get(path)?.key !== key) {
    const { format, agents } = JSON.parse(readFileSync(path, "utf8"));
    policyCache.set(path, { key, agents: format === POLICY_FORMAT ? agents : {} });
  }
  return policyCache.get(path).agents;
}

export const failureNotice = (why) =>
  `You can use no tool. Do not attempt the task; reply only with this reason: ${why}`;

export const prefixOf = (server) => `${server.replace(/[^\w-]/g, "_")}_`;

// The host calls an MCP tool SERVER_TOOL, and a definition calls it mcp__SERVER__TOOL.
export function qualified(tool, servers) {
  if (tool === "apply_patch" || tool.startsWith("opencode_")) return tool;
  const prefixes = servers.map(prefixOf).filter((prefix) => tool.startsWith(prefix));
  const [longest] = prefixes.sort((a, b) => b.length - a.length);
  return longest ? `mcp__${longest}_${tool.slice(longest.length)}` : tool;
}

export function has({ offered, except }, tool) {
  const standsFor = (name) => {
    if (name.endsWith("*")) return tool.startsWith(name.slice(0, -1));
    return tool === name || (name.startsWith("mcp__") && tool.startsWith(`${name}__`));
  };
  if (PLUMBING.includes(tool) || offered.includes(tool)) return true;
  return offered.some(standsFor) && !except.some(standsFor);
}

// The pool's plugin looks here before it starts a guarded agent.
export const announce = (directory) => (globalThis.agentgenGuarded ??= new Set()).add(directory);

// Returns the functions that depend on one project's agents and policies.
export function bindProject(plugins, support) {
  async function guard(request) {
    try {
      if (!python || !existsSync(python)) python = await findPython();
      const argv = ["-I", "-S", MAIN, "guard", "opencode", support];
      const running = promisify(execFile)(python, argv, limits);
      running.child.stdin.on("error", () => {}).end(JSON.stringify(request));
      return JSON.parse((await running).stdout);
    } catch (error) {
      const why = error.stderr?.trim() || error.message;
      throw new Error(`agentgen's guard failed, so this is refused: ${why}`);
    }
  }

  // A global copy of this plugin, or one further up, may have an agent of the same name. The copy
  // beside the nearest file that has the lock is in charge. The host looks no higher than `top`.
  function isOurs(name, directory, top) {
    const hasLock = (folder) => {
      const file = join(folder, "agents", `${name}.md`);
      return existsSync(file) && LOCK_LINE.test(readFileSync(file, "utf8"));
    };
    const own = dirname(plugins);
    if (!hasLock(own)) return false;
    for (let folder = directory; ; folder = dirname(folder)) {
      const nearer = join(folder, ".opencode");
      if (hasLock(nearer)) return realpathSync(nearer) === realpathSync(own);
      if (folder === top || folder === dirname(folder)) return true;
    }
  }

  // offered   The agent's tools on either version. "*" at the end stands for any text.
  // except    The tools that those wider names do not stand for.
  // guarded   Whether its tools come with conditions, which need Python.
  // subagent  Whether it is the main agent only when the user names it.
  function policyOf(agent) {
    const broken = { offered: [], except: [], guarded: true }; // The guard will say what is wrong.
    try {
      return { ...broken, ...readPolicies(join(support, "policy.json"))[`opencode/${agent}`] };
    } catch {
      return broken;
    }
  }

  // Throws if the call is refused. Otherwise says whether to `ask`, `confine` or `filter` it.
  // The value of `confine` is the sandbox spec.
  async function judge(call) {
    if (PLUMBING.includes(call.tool)) return {};
    const policy = policyOf(call.agent);
    const answer = policy.guarded ? await guard({ hook: "before", ...call }) : {};
    if (answer.refusal) throw new Error(`agentgen: ${answer.refusal}`);
    if (has(policy, call.tool)) return answer;
    throw new Error(`agentgen: ${call.agent} does not have ${call.tool}; work with the tools it has.`);
  }

  async function filtered(call, output, metadata) {
    const truncated = Boolean(metadata?.truncated);
    const shown = await guard({ hook: "after", ...call, output, truncated }).catch((error) => ({
      output: error.message,
      count: 0,
    }));
    return [shown.output, { count: shown.count, matches: shown.count, truncated }];
  }

  return { guard, isOurs, policyOf, judge, filtered };
}
