import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { loadSettings } from '#dist/runtime/settings.js';
import { startPrivateNode } from '#dist/simulation/testbed/broker/private-node.js';
import { findInstallation } from '#dist/simulation/testbed/broker/provide.js';
import { sharedSupervisor } from './broker.js';
import { folderWith } from './files.js';
import { freePort } from './processes.js';

function installation() {
  const found = findInstallation(loadSettings().cacheDir);
  if (!found) throw new Error('These tests need an installed RabbitMQ, which `npm test` leaves behind.');
  return found;
}

/** A broker that the test may upset, and must stop. */
export const startNodeOfItsOwn = (variation) =>
  startPrivateNode(installation(), sharedSupervisor(), new AbortController().signal, variation);

export async function startCluster() {
  const [port, folder, cookie] = [String(await freePort()), folderWith(), randomBytes(16).toString('hex')];
  const epmd = sharedSupervisor().spawn({
    command: installation().epmd,
    args: ['-address', '127.0.0.1', '-port', port],
    cwd: folder,
    env: {},
    log: join(folder, 'log'),
    graceMs: 0,
  });
  const names = ['a', 'b', 'c'].map((name) => `${name}@localhost`);
  const settings = [`{cluster_nodes, {[${names.map((name) => `'${name}'`).join()}], disc}}`];
  const nodes = [];
  const start = (name) =>
    startNodeOfItsOwn({ cookie, settings, env: { ERL_EPMD_PORT: port, RABBITMQ_NODENAME: name } });
  nodes.push(...(await Promise.all(names.map(start))));
  return { nodes, names, stop: () => Promise.all([...nodes, epmd].map((each) => each.stop())) };
}
