import { randomBytes } from 'node:crypto';
import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { loadSettings } from '#dist/runtime/settings.js';
import { startPrivateNode } from '#dist/simulation/testbed/broker/single-node.js';
import { findInstallation } from '#dist/simulation/testbed/broker/provide.js';
import { sharedSupervisor } from './broker.js';
import { folderWith } from './files.js';
import { freePort } from './processes.js';

export function installation() {
  const found = findInstallation(loadSettings().cacheDir);
  if (!found) throw new Error('These tests need an installed RabbitMQ, which `npm test` leaves behind.');
  return found;
}

const startEpmd = (port, folder) =>
  sharedSupervisor().spawn({
    command: installation().epmd,
    args: ['-address', '127.0.0.1', '-port', port],
    cwd: folder,
    env: {},
    log: join(folder, 'log'),
    graceMs: 0,
  });

/** A broker that the test may upset, and must stop. */
export const startNodeOfItsOwn = (variation) =>
  startPrivateNode(installation(), sharedSupervisor(), new AbortController().signal, variation);

/** A node whose memory alarm can be raised and cleared. */
export async function startNodeWithAlarm() {
  const [port, folder, cookie] = [String(await freePort()), folderWith(), randomBytes(16).toString('hex')];
  const epmd = startEpmd(port, folder);
  const env = { ERL_EPMD_PORT: port, RABBITMQ_NODENAME: 'alarmed@localhost' };
  const node = await startNodeOfItsOwn({ cookie, env });
  const { server, path } = installation();
  const setAlarm = (isOn) =>
    promisify(execFile)(
      join(dirname(server), 'rabbitmqctl'),
      ['--erlang-cookie', cookie, 'set_vm_memory_high_watermark', isOn ? '0.00001' : '0.6'],
      {
        env: {
          ...env,
          PATH: path,
          HOME: folder,
          LANG: 'C.UTF-8',
          RABBITMQ_CTL_ERL_ARGS: '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}',
        },
        timeout: 60_000,
      },
    );
  return { ...node, setAlarm, stop: () => Promise.all([node.stop(), epmd.stop()]) };
}

export async function startCluster() {
  const [port, folder, cookie] = [String(await freePort()), folderWith(), randomBytes(16).toString('hex')];
  const epmd = startEpmd(port, folder);
  const names = ['a', 'b', 'c'].map((name) => `${name}@localhost`);
  const settings = [`{cluster_nodes, {[${names.map((name) => `'${name}'`).join()}], disc}}`];
  const nodes = [];
  const start = (name) =>
    startNodeOfItsOwn({ cookie, settings, env: { ERL_EPMD_PORT: port, RABBITMQ_NODENAME: name } });
  nodes.push(...(await Promise.all(names.map(start))));
  return { nodes, names, stop: () => Promise.all([...nodes, epmd].map((each) => each.stop())) };
}
