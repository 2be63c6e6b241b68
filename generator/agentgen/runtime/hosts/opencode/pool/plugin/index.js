// Carries the pool's calls to OpenCode and the workers' events back. Python makes every decision:
// see ../sessions.py. The host loads this once for each folder, so the copies share their state.
import { spawn } from "node:child_process";
import { createReadStream, createWriteStream } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const MAIN = fileURLToPath(new URL("../../../../main.py", import.meta.url));
const COMMAND = "agent-pool";
const DESCRIPTION = "Keep N agents busy over a task file or a goal";
const BRIDGE = "agentgen-pool-bridge";

const shared = (globalThis.agentgenPool ??= {
  socket: Number(process.env.AGENTGEN_POOL_SOCKET), // Only a host that `pool run` started has one.
  workers: new Map(), // By session.
  places: new Map(), // The newest copy's handle on the host, by folder.
  loaded: new Set(), // The folders in which version 2 has loaded all its plugins.
});
delete process.env.AGENTGEN_POOL_SOCKET;

const isGuarded = (directory) => Boolean(globalThis.agentgenGuarded?.has(directory));

function forward(type, data, session, parent) {
  if (shared.workers.has(parent)) shared.workers.set(session, shared.workers.get(parent));
  const worker = shared.workers.get(session);
  if (worker && !type.endsWith("delta")) worker.send({ worker: worker.name, type, data });
}

// Obeys Python until it ends. `host` has `call` and `abort`, and `show` for any other order.
async function serve(input, output, hello, host) {
  const send = (message) => output.write(`${JSON.stringify(message)}\n`);
  output.on("error", () => {});
  async function answer(order) {
    if (order.do === "hello") return hello;
    if (order.do !== "call") return null; // A plugin cannot put a question to the user.
    if (order.method === "guarded") return { data: isGuarded(order.directory) };
    return host.call(order).then(
      (data) => ({ data }),
      (error) => ({ error: error?.message || JSON.stringify(error) }),
    );
  }
  for await (const line of createInterface({ input })) {
    const order = JSON.parse(line);
    if (order.id) void answer(order).then((reply) => send({ id: order.id, reply }));
    else if (order.do === "retire") shared.workers.get(order.session).isRetired = true;
    else if (order.do !== "watch") await host.show(order);
    else {
      const { worker: name, env, directory } = order;
      shared.workers.set(order.session, { send, name, env, directory });
    }
  }
  for (const [session, worker] of shared.workers) {
    if (worker.send !== send) continue;
    shared.workers.delete(session);
    if (!worker.isRetired) await host.abort(session, worker.directory).catch(() => {});
  }
}

function serveSocket(hello, host) {
  const options = { fd: shared.socket, autoClose: false };
  shared.socket = 0;
  const input = createReadStream("", options).on("error", () => process.exit());
  return serve(input, createWriteStream("", options), hello, host);
}

// One /agent-pool. Resolves to the order that gives the prompt back to the user.
function runCommand(text, directory, hello, host, lastsWholeRun) {
  const argv = ["-I", "-S", MAIN, "pool", "serve", "opencode", text];
  const child = spawn("python3", argv, { cwd: directory });
  let errors = "";
  let hasEnded = false;
  child.on("error", (error) => (errors += error)).stderr.on("data", (data) => (errors += data));
  return new Promise((resolve) => {
    async function show(order) {
      hasEnded ||= ["end", "collect"].includes(order.do);
      if (order.do !== "collect") await host.show(order).catch(() => {});
      if (hasEnded || (order.do === "started" && !lastsWholeRun)) resolve(order);
    }
    const early = "The pool's process ended early. To go on: /agent-pool --resume";
    void serve(child.stdout, child.stdin, hello, { ...host, show }).finally(
      () => hasEnded || show({ do: "end", text: `${early}\n${errors}`, exitCode: 3 }),
    );
  });
}

// Version 1. The client's public methods cannot reject a request with a message.
async function server({ client, directory }) {
  const place = {};
  shared.places.set(directory, place);
  const ifNewest =
    (hook) =>
    async (...args) =>
      shared.places.get(directory) === place ? hook(...args) : undefined;
  const version = client._client?.request ? 1 : 0;

  async function call({ method: line, input: body, directory: folder = directory }) {
    const [method, url] = line.split(" ");
    const request = { method, url, query: { directory: folder }, body: body ?? undefined };
    const { data, error } = await client._client.request(request);
    if (error) throw new Error(error.data?.message ?? JSON.stringify(error));
    return data;
  }
  const abort = (session, folder) =>
    call({ method: `POST /session/${session}/abort`, directory: folder });

  // A message joins a running turn, and one that names no agent switches to the default one.
  async function post(session, text) {
    while ((await call({ method: "GET /session/status" }))[session]) await sleep(500);
    const { agent, model } = await call({ method: `GET /session/${session}` });
    const input = { noReply: true, agent, parts: [{ type: "text", text }] };
    if (model) input.model = { providerID: model.providerID, modelID: model.id };
    await call({ method: `POST /session/${session}/message`, input });
  }

  async function onCommand({ command, sessionID: session, arguments: text }) {
    if (command === BRIDGE) {
      if (version) await call({ method: `DELETE /session/${session}` });
      await serveSocket({ version, isGuarded: isGuarded(directory) }, { call, abort });
      process.exit();
    }
    if (command !== COMMAND || !version) return;
    const isHeadless = process.argv.includes("run"); // Then the host exits with its command.
    async function show({ do: kind, text: message }) {
      if (isHeadless && kind !== "status") console.log(message);
      if (kind === "end") return post(session, message);
      const toast = { title: "agent-pool", message, variant: "info" };
      if (kind !== "status") await call({ method: "POST /tui/show-toast", input: toast });
    }
    const hello = { version, session, canAsk: !isHeadless };
    const last = await runCommand(text, directory, hello, { call, abort, show }, isHeadless);
    if (last.do === "collect") return;
    if (isHeadless) process.exit(last.exitCode);
    // Only an error keeps the command's text from the model. The terminal does not show it.
    throw new Error("The pool has taken this command over.");
  }

  return {
    config: async (config) => {
      if (shared.socket) config.command = { ...config.command, [BRIDGE]: { template: "" } };
    },
    "command.execute.before": ifNewest(onCommand),
    "shell.env": async ({ sessionID }, { env }) => {
      Object.assign(env, shared.workers.get(sessionID)?.env);
    },
    event: ifNewest(({ event: { type, properties: data } }) => {
      const parent = type === "session.created" && data.info.parentID;
      forward(type, data, data?.sessionID, parent);
    }),
  };
}

// Version 2.
async function setup(ctx) {
  const { directory } = ctx.location;
  shared.places.set(directory, ctx);
  const isNewest = () => shared.places.get(directory) === ctx;

  // The host loads a folder in the background, and lists only some of its agents until then.
  async function agentsOf(folder) {
    const list = () => ctx.agent.list({ location: { directory: folder } });
    await list();
    for (let waited = 0; !shared.loaded.has(folder); waited += 20) {
      if (waited > 120_000) throw new Error(`the pool's plugin did not load in ${folder}`);
      await sleep(20);
    }
    return list();
  }
  async function call({ method, input, directory: folder }) {
    if (method === "agent.list") return agentsOf(folder);
    const [group, name] = method.split(".");
    return (shared.places.get(folder) ?? ctx)[group][name](input);
  }
  const abort = (sessionID) => ctx.session.interrupt({ sessionID });

  const starting = new Map(); // By the call's id, each command that a worker is about to run.

  // Each copy hears every folder's events.
  async function listen() {
    for await (const { type, data, location } of ctx.event.subscribe()) {
      const worker = shared.workers.get(data?.sessionID) ?? shared.workers.get(data?.parentID);
      if (type === "plugin.updated" && location?.directory === directory) onLoaded();
      if (type === "session.tool.failed") starting.delete(data.id);
      if (worker?.directory !== directory || !isNewest()) continue;
      forward(type, data, data.sessionID, type === "session.created" && data.parentID);
      // The end of a background command would wake a worker whose job is over.
      if (worker.isRetired && type === "session.execution.started") void abort(data.sessionID);
    }
  }
  void listen().catch(() => {});

  // The shell's hook does not say whose command it is, but the tool's hook just before it does.
  await ctx.tool.hook("execute.before", ({ tool, sessionID, id, input }) => {
    const env = shared.workers.get(sessionID)?.env;
    if (tool === "shell" && env && isNewest()) starting.set(id, { command: input.command, env });
  });
  await ctx.shell.hook("create.before", ({ command, env }) => {
    const [id, worker] = [...starting].find(([, one]) => one.command === command) ?? [];
    starting.delete(id);
    Object.assign(env, worker?.env);
  });

  // Added any earlier, our command would lose to the Markdown one of the same name.
  let hasCommand = false;
  function onLoaded() {
    shared.loaded.add(directory);
    if (hasCommand || !isNewest()) return;
    hasCommand = true;
    const command = { name: COMMAND, description: DESCRIPTION, execute: onCommand };
    void ctx.command.transform((commands) => commands.add(command));
  }
  async function onCommand({ sessionID, prompt }) {
    async function show({ do: kind, text }) {
      if (kind === "status") return;
      await ctx.session.synthetic({ sessionID, text, description: text, resume: false });
    }
    const hello = { version: 2, session: sessionID, canAsk: true };
    const last = await runCommand(prompt.text, directory, hello, { call, abort, show }, false);
    if (last.do === "collect") await show(last);
  }

  if (shared.socket) void serveSocket({ version: 2 }, { call, abort });
}

// Of two plugins with one id, version 2 runs only one.
export default { id: `agentgen.pool ${import.meta.url}`, server, setup };
