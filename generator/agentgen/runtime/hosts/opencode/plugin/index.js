// Enforces agents' limits on OpenCode 1 and 2. A limited agent's file denies it every tool, so it
// has none unless this plugin runs. The plugin removes that rule, holds the agent to its list of
// tools, and passes a guarded agent's calls to agentgen's guard, which decides in Python.
//
// Each project's agentgen-guard.js imports this file, so its path and signature must not change.
import { bindProject } from "./common.js";
import { server } from "./version-1.js";
import { setup } from "./version-2.js";

// `plugins` is the directory of agentgen-guard.js, and `support` the directory of policy.json.
export function createPlugin(plugins, support) {
  const project = bindProject(plugins, support);
  return { server: (input) => server(project, input), setup: (host) => setup(project, host) };
}
