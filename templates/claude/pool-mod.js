// {{ marker }}
/* eslint-disable */
// Carries /agent-pool between Claude Code and the pool's Python process, which makes every
// decision. The two speak JSON lines: see runtime/hosts/claude/pool/mod.py.

const HELPER = {{ helper }};
const COMMANDS = {{ commands }};
const START = /^python3 .* pool start claude <<'(\w+)'\n([^\n]*)\n\1\s*$/;

const workers = new Map(); // By agent id, while they run.
const spawned = new Set(); // Every worker's id, since one that was stopped still reports.
const models = new Map(); // By prompt, while it is being spawned.
const checks = new Map(); // Who waits for Python's word on a call, by the call's id.
let spawning = Promise.resolve();
let isInteractive = false;
let isCollecting = false;

// A worker can act before its spawn has resolved.
async function workerOf(agentId) {
  if (agentId && !workers.has(agentId)) await spawning;
  return workers.get(agentId);
}

function adopt(agentId, name, pool) {
  workers.set(agentId, { pool, tell: (news) => pool.send({ worker: name, ...news }), replies: 0 });
  spawned.add(agentId);
}

async function spawn($, { worker, args: { model, ...args } }, pool) {
  if (model) models.set(args.prompt, model);
  const result = await $.agent.spawn(args).catch((error) => ({ deny: String(error) }));
  models.delete(args.prompt);
  if (result.agentId) adopt(result.agentId, worker, pool);
  return result;
}

async function resume($, { worker, agentId, text }, pool) {
  adopt(agentId, worker, pool);
  const { isDelivered } = await $.session.send({ to: { agentId }, text }).catch(() => ({}));
  if (!isDelivered) workers.delete(agentId);
  return isDelivered ? { agentId } : {};
}

// Resolves to all that the agent and its own subagents have cost.
async function stop($, agentId) {
  workers.delete(agentId);
  const agents = await $.agent.list();
  function costOf(id) {
    let sum = agents.find((one) => one.id === id)?.cost?.usd ?? 0;
    for (const one of agents) if (one.parentId === id) sum += costOf(one.id);
    return sum;
  }
  await $.tool.call({ tool: "TaskStop", task_id: agentId }).catch(() => {});
  return costOf(agentId);
}

// A row is one line, of at most 2,000 characters.
function log($, text) {
  for (const row of text.match(/.{1,1900}/g) ?? []) $.ui.log(row);
}

async function answer($, order, pool) {
  if (order.do === "stop") return stop($, order.agentId);
  if (order.do === "resume") return resume($, order, pool);
  if (order.do === "ask") return $.ui.ask(order.question, order.options).catch(() => null);
  if (order.do === "hello") {
    return { session: await $.session.id(), limit: (await $.agent.limits()).concurrent };
  }
  const result = spawn($, order, pool);
  spawning = Promise.all([spawning, result]).then(() => {});
  return result;
}

// Closing a process that is just ending can hold the host for two seconds.
async function exited($, pool) {
  while (!(await $.process.read({ token: pool.token })).exit);
}

// Serves the process until it says `until`, or ends.
async function serve($, pool, until) {
  for (;;) {
    while (pool.lines.length > 1) {
      const order = JSON.parse(pool.lines.shift());
      if (["end", "collect"].includes(order.do)) return exited($, pool).then(() => order);
      if (order.do === until) return order;
      if (order.do === "status") $.ui.status(order.text);
      else if (order.do === "log" || order.do === "started") log($, order.text);
      else if (order.do === "checked") checks.get(order.check)?.(order.decision);
      else await pool.send({ id: order.id, reply: await answer($, order, pool) });
    }
    const piece = await $.process.read({ token: pool.token });
    if (piece.exit) {
      const text = `The pool's process ended early. To go on: /agent-pool --resume\n${pool.errors}`;
      return { do: "end", text, exitCode: 3 };
    }
    if (piece.stream === "stderr") pool.errors += piece.text;
    else pool.lines = (pool.lines[0] + piece.text).split("\n");
  }
}

async function close($, pool) {
  for (const [agentId, worker] of workers) if (worker.pool === pool) await stop($, agentId);
  for (const resolve of checks.values()) resolve(null);
  await $.process.close({ token: pool.token }).catch(() => {});
}

async function finish($, pool) {
  const last = await serve($, pool).finally(() => close($, pool));
  $.ui.status(undefined);
  log($, last.text);
  await $.session.append({ message: { type: "user", content: [{ type: "text", text: last.text }] } });
}

// A headless host exits when its command returns, so there the command lasts the whole run.
async function run($, args) {
  const helper = HELPER.startsWith("./") ? `${$.plugin.root}/${HELPER}` : HELPER;
  const argv = ["python3", "-I", "-S", helper, "pool", "serve", "claude", args];
  const { token } = await $.process.open({ argv });
  const send = (message) =>
    $.process.send({ token, text: `${JSON.stringify(message)}\n` }).catch(() => {});
  const pool = { token, send, lines: [""], errors: "" };
  const last = await serve($, pool, isInteractive ? "started" : "end");
  if (last.do === "started") void finish($, pool).catch((error) => $.ui.log(String(error)));
  else await close($, pool);
  return last;
}

export function register(on) {
  on("session.start", ($, event, next) => {
    isInteractive = event.isInteractive;
    return next(event);
  });

  on("command.run", async ($, event, next) => {
    if (!COMMANDS.includes(event.command)) return next(event);
    const last = await run($, event.args);
    isCollecting = last.do === "collect";
    return isCollecting ? next(event) : { text: last.text, exitCode: last.exitCode };
  });

  // With no file, the command's text has the model write one and start it. That run is ours too.
  on("tool.call", { tool: "Bash" }, async ($, event, next) => {
    const args = isCollecting && !event.agentId && START.exec(event.command)?.[2];
    if (!args) return next(event);
    const last = await run($, args);
    if (last.do === "collect") return next(event);
    isCollecting = last.exitCode === 2;
    return { result: { stdout: `END\n${last.text}`, stderr: "", interrupted: false } };
  });

  // What a worker says and does. A message's blocks come as rows of their own, with no id.
  // A "note" is the host's own message, and the only sign that a response was truncated.
  on("session.append", async ($, event, next) => {
    const result = await next(event);
    const { type, role, content } = event.message;
    const isShown = ["response", "tool-result", "note"].includes(event.door);
    const worker = isShown ? await workerOf(event.agentId) : workers.get(event.agentId);
    if (worker && role === "user") worker.replies++;
    if (isShown) await worker?.tell({ row: { type, message: { id: worker.replies, content } } });
    return result;
  });

  // A worker needs no approval for what its job grants. A denial always stands.
  on("tool.check", async ($, event, next) => {
    const verdict = await next(event);
    const worker = await workerOf(event.agentId);
    if (!worker || verdict.decision === "deny") return verdict;
    const { tool, input, tool_use_id: check } = event;
    const decision = new Promise((resolve) => checks.set(check, resolve));
    await worker.tell({ check, tool, input, verdict });
    return (await decision.finally(() => checks.delete(check))) ?? verdict;
  });

  // The call takes only the four aliases; a hook may name any model.
  on("agent.spawn", ($, event, next) =>
    next(models.has(event.prompt) ? { ...event, model: models.get(event.prompt) } : event),
  );

  on("classic.StopFailure", async ($, event, next) => {
    const failure = event.last_assistant_message || "an API error";
    await (await workerOf(event.agent_id))?.tell({ failure, code: event.error });
    return next(event);
  });

  on("turn.complete", async ($, event, next) => {
    await (await workerOf(event.agentId))?.tell({ hasEndedTurn: true });
    return next(event);
  });

  // Delivered, each report would cost the main conversation a request.
  on("agent.report", async ($, event, next) => {
    const worker = await workerOf(event.agentId);
    if (!spawned.has(event.agentId)) return next(event);
    if (worker) {
      const { review, warning } = await next(event);
      const limits = event.status === "failed" ? (await $.session.usage()).rateLimits : [];
      await worker.tell({ status: event.status, review, warning, limits });
    }
    return { consumed: "kept by the pool" };
  });
}
