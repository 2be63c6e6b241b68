// Resolves to a module of the runtime that `agentgen install` installed, or to null.
async function importRuntime(path) {
  const configured = process.env.XDG_DATA_HOME ?? "";
  const data = isAbsolute(configured) ? configured : join(homedir(), ".local", "share");
  const runtime = await readFile(join(data, "agentgen", "current"), "utf8").catch(() => null);
  const file = runtime && join(runtime.trimEnd(), path);
  return file && existsSync(file) ? import(pathToFileURL(file).href) : null;
}
