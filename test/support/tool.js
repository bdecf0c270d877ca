import { join } from 'node:path';
import { eventually, startEventsim } from './cli.js';
import { folderWith } from './files.js';

/** The flags that tell a Tool where the events of a system end. */
export function endingAt(end, { name = 'default', within = '1s', ...lifecycle } = {}) {
  const scenario = { system: { name }, lifecycle: { endsAt: [end], within, ...lifecycle } };
  return ['--scenario', join(folderWith({ 'scenario.yaml': JSON.stringify(scenario) }), 'scenario.yaml')];
}

/** The sum of the series in a page of metrics whose lines begin with this pattern. */
export const sumOf = (metrics, pattern) =>
  [...metrics.matchAll(new RegExp(`^${pattern}.* (\\S+)$`, 'gm'))].reduce(
    (sum, [, value]) => sum + Number(value),
    0,
  );

/** `eventsim tool` on a free port, with a data folder of its own. */
export async function startTool(url, { args = [], env, timeout, dataDir = folderWith() } = {}) {
  const tool = startEventsim(['tool', '--broker', url, '--port', '0', '--data-dir', dataDir, ...args], {
    env,
    timeout,
  });
  let address;
  await eventually(() => (address = /"url":"(.*?)"/.exec(tool.output.stderr)?.[1]) !== undefined);
  return {
    ...tool,
    address,
    dataDir,
    metrics: async () => (await fetch(`${address}/metrics`)).text(),
    async call(method, path, body) {
      const response = await fetch(address + path, {
        method,
        body: typeof body === 'object' ? JSON.stringify(body) : body,
      });
      return { status: response.status, body: await response.json() };
    },
    stop(signal = 'SIGTERM') {
      tool.child.kill(signal);
      return tool.done;
    },
  };
}
