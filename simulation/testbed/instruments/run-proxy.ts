import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { DependencyPlan, Listener, ProxyPlan } from '../../../base/addresses.js';
import { brokerAddress } from '../../../base/broker-urls.js';
import { dependencyAddress, throughProxy } from '../../../base/dependency-url.js';
import { writtenSourcesOf } from '../../scenario/lifecycle-section.js';
import type { Scenario } from '../../scenario/scenario.js';
import { ProxyAttachment } from '../fleet/proxy-attachment.js';
import { WithDependencies } from '../fleet/with-dependencies.js';
import type { Worker } from '../fleet/worker.js';
import type { Supervised } from '../processes/supervisor.js';
import { dependencyVariables, urlOf } from '../processes/variables.js';
import { type ServiceContext, startService } from './service.js';

function dependencyPlans(
  { system, workload, lifecycle, folder }: Scenario,
  brokerUrl: string,
): DependencyPlan[] {
  const sources = writtenSourcesOf(lifecycle).map(({ source }) => source);
  const inFolder = (path: string | undefined): string | undefined => path && resolve(folder, path);
  return Object.entries(system.dependencies).map(([name, spec]) => {
    const { caFile, certFile, keyFile, ...address } = dependencyAddress(urlOf(spec, brokerUrl));
    const watched = sources
      .filter(({ dependency }) => dependency === name)
      .map(({ pattern, column }) => ({ pattern, column }));
    return {
      name,
      address: {
        ...address,
        caFile: inFolder(caFile),
        certFile: inFolder(certFile),
        keyFile: inFolder(keyFile),
      },
      keyFields: [lifecycle.key, ...watched.map(({ column }) => column)].flatMap((text) => text ?? []),
      areKeysKnown: workload !== undefined && !Object.values(system.components).some(({ job }) => job),
      watched: [...new Map(watched.map((target) => [JSON.stringify(target), target])).values()],
    };
  });
}

/** On a cluster, an instance also gets a port for each node. */
function brokerListenersOf({ name: component, instance, spec, clusterUrls }: Worker): Listener[] {
  const own = { port: 0, ...spec.listen, component, instance };
  if (!clusterUrls) return [own];
  return [
    { ...own, upstreamPort: brokerAddress(clusterUrls.url).port },
    ...clusterUrls.nodeUrls.map((url, index) => ({
      ...own,
      port: 0,
      upstreamPort: brokerAddress(url).port,
      node: index + 1,
    })),
  ];
}

/**
 * Starts the run's proxy, unless nothing goes through it. Each instance gets a port of its own for each dependency and,
 * with `adapter: proxy`, for the broker. The proxy knows by the port whose connection it is. Any component may also use
 * the port of `system.listen`. `keys` are those of the workload.
 */
export async function startRunProxy(
  workers: readonly Worker[],
  shovels: readonly Pick<Worker, 'name' | 'instance' | 'attachment'>[],
  scenario: Scenario,
  keys: () => string[],
  context: ServiceContext,
): Promise<Supervised | undefined> {
  const { folder, brokerUrl, launchers } = context;
  const { system } = scenario;
  const dependencies = dependencyPlans(scenario, brokerUrl);
  const own = workers.flatMap((worker): Listener[] => [
    ...(worker.spec.adapter === 'proxy' ? brokerListenersOf(worker) : []),
    ...dependencies.map(({ name }) => ({
      port: 0,
      component: worker.name,
      instance: worker.instance,
      dependency: name,
    })),
  ]);
  own.push(...shovels.map(({ name: component, instance }) => ({ port: 0, component, instance })));
  const listeners = system.listen ? [...own, system.listen] : own;
  if (listeners.length === 0) return undefined;

  // RabbitMQ trusts guest on loopback, and the proxy connects from there. A listener that other hosts can reach
  // would open that account to the network, so there the proxy asks for a password that only the components get.
  const isGuest = ['', 'guest'].includes(new URL(brokerUrl).username);
  const guestPassword =
    isGuest && listeners.some(({ host }) => host !== undefined) ? folder.makeGuestPassword() : undefined;

  const plan: ProxyPlan = { listeners, dependencies, keys: dependencies.length > 0 ? keys() : [] };
  const path = join(folder.path, 'proxy-plan.json');
  writeFileSync(path, JSON.stringify(plan));
  const env = { EVENTSIM_TESTBED: folder.path, EVENTSIM_FAULTS: 'on' };
  const { service, readyLine } = await startService(
    'proxy',
    [...launchers.proxy, '--plan', path],
    env,
    context,
  );
  for (const listener of (JSON.parse(readyLine) as { listeners: Listener[] }).listeners) {
    const { attachment } =
      [...workers, ...shovels].find(({ instance }) => instance === listener.instance) ?? {};
    const proxied = attachment instanceof WithDependencies ? attachment.proxy : attachment;
    if (!(proxied instanceof ProxyAttachment)) continue;
    const { dependency: name = '', port } = listener;
    const spec = system.dependencies[name];
    if (spec)
      Object.assign(
        proxied.variables,
        dependencyVariables(name, spec, throughProxy(urlOf(spec, brokerUrl), port)),
      );
    else proxied.listensAt(listener, brokerUrl, guestPassword);
  }
  return service;
}
