import type { FaultSelection, InstanceOption, Ports } from '../../actions/core/ports.js';
import type { Fault } from '../../../schemas/fault.js';
import { componentsNamed, instanceNamed } from '../../scenario/system-section.js';
import type { Testbed } from '../../testbed/testbed.js';
import { encodeBodies } from '../../workload/encoding.js';

/**
 * Builds the interfaces that an action gets in place of the testbed. `kind` is the fault's, and is recorded as the cause
 * of what it does to the broker. `inject` sends a command to the adapters under the fault's id.
 */
export function portsOn(
  { scenario, rules, workload, system, broker, monitor: { ledger }, shell }: Testbed,
  kind: string,
  inject: (fault: Fault, selection: FaultSelection) => void,
): Ports {
  const { cluster, nodes } = broker;
  const nameOfInstance = (component: string | undefined, instance: InstanceOption): string | null =>
    typeof instance === 'number'
      ? instanceNamed(scenario.system, component ?? '', instance)
      : (instance ?? null);
  return {
    adapters: {
      inject,
      componentsNamed: (name) => componentsNamed(scenario.system, name),
      instanceNamed: nameOfInstance,
      alive: () => system.alive,
      ...(system.isAttached && { followPause: system.followPause.bind(system) }),
    },
    processes: {
      instancesOf: (component) =>
        system.fleet.workers.filter(({ components }) => components.includes(component)),
      instanceNamed: nameOfInstance,
    },
    broker: {
      url: broker.url,
      inspector: broker.inspector,
      connect: (name) => broker.connect(name),
      restart: (how, whileDown) => broker.restart(how, whileDown),
      noteDisruption(fields) {
        const disruption = { ...fields, cause: kind };
        broker.noteDisruption(disruption);
        return disruption;
      },
    },
    nodes: cluster &&
      nodes && {
        all: nodes.numbers,
        healthy: () =>
          nodes.numbers.filter((number) => !nodes.watch.failures.some(({ node }) => node === number)),
        leaderOf: (queue) => nodes.watch.leaderOf(queue),
        nodesOf: (instance, port) => cluster.nodesOf(instance, port),
        strike: (node, fault) => nodes.strike(node, fault, kind),
      },
    commands: shell,
    observed: ledger,
    extraEvents: {
      workloadSpec: scenario.workload,
      make: (spec) => workload.makeMore(spec),
      encode: (events) => encodeBodies(events, rules.bodies, ledger.topology),
      isKeyTaken: (key) => workload.keys.has(key) || ledger.has(key),
    },
  };
}
