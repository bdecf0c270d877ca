import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Address, Listener } from '../../../base/addresses.js';
import { ProxyAttachment } from '../fleet/proxy-attachment.js';
import type { Worker } from '../fleet/worker.js';
import type { Supervised } from '../processes/supervisor.js';
import { type ServiceContext, startService } from './service.js';

/**
 * Starts the run's proxy, unless nothing goes through it. Each instance with `adapter: proxy` gets a port of its own,
 * by which the proxy knows whose connection it is. `shared` is `system.listen`, a port that any component may use.
 */
export async function startRunProxy(
  workers: readonly Worker[],
  shared: Address | undefined,
  context: ServiceContext,
): Promise<Supervised | undefined> {
  const { folder, brokerUrl, launchers } = context;
  const own = workers.flatMap(({ name, instance, spec }) =>
    spec.adapter === 'proxy' ? [{ port: 0, ...spec.listen, component: name, instance }] : [],
  );
  const listeners = shared ? [...own, shared] : own;
  if (listeners.length === 0) return undefined;

  // RabbitMQ trusts guest on loopback, and the proxy connects from there. A listener that other hosts can reach
  // would open that account to the network, so there the proxy asks for a password that only the components get.
  const isGuest = ['', 'guest'].includes(new URL(brokerUrl).username);
  const guestPassword =
    isGuest && listeners.some(({ host }) => host !== undefined) ? folder.makeGuestPassword() : undefined;

  const plan = join(folder.path, 'listeners.json');
  writeFileSync(plan, JSON.stringify(listeners));
  const env = { EVENTSIM_TESTBED: folder.path, EVENTSIM_FAULTS: 'on' };
  const { service, readyLine } = await startService(
    'proxy',
    [...launchers.proxy, '--plan', plan],
    env,
    context,
  );
  const bound = (JSON.parse(readyLine) as { listeners: Listener[] }).listeners;
  for (const { instance, attachment } of workers) {
    const listener = bound.find((other) => other.instance === instance);
    if (listener && attachment instanceof ProxyAttachment)
      attachment.listensAt(listener, brokerUrl, guestPassword);
  }
  return service;
}
