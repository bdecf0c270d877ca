import { sampleOneInOf } from '../../schemas/partition.js';
import type { SystemModel } from '../model/system-model.js';

/** What `/snapshot` shows of a system. It speaks of components and instances, and not of the metamodel's classes. */
export function overviewOf(model: SystemModel): object {
  const { system, systemVersion, run } = model.scope;
  const epas = model.elementsOf('EPA');
  const names = new Map(epas.map(({ id, name }) => [id, name]));
  const states = new Map(model.elementsOf('State').map(({ machine, values }) => [machine, values]));
  return {
    name: system,
    version: systemVersion,
    run,
    components: epas
      .filter(({ hasAdapter }) => hasAdapter)
      .map(({ name, machines }) => ({ name, instances: machines.length })),
    instances: model
      .elementsOf('Machine')
      .map(({ id, component, name, incarnation, adapter, host, pid, queues }) => ({
        component,
        name,
        incarnation,
        adapter,
        host,
        pid,
        consumes: queues,
        state: states.get(id),
      })),
    channels: model.elementsOf('Channel').map(({ endpoints: [from = '', to = ''], queue }) => ({
      from: names.get(from),
      to: names.get(to),
      queue,
    })),
    constraints: model.constraints.trackers.map(({ constraint, current, violationCount, error = null }) => ({
      ...constraint,
      violation: current ? { sinceMs: current.fromMs, observed: current.observed } : null,
      violations: violationCount,
      error,
    })),
    ends: model.ledger.ends,
    lifecycles: model.tally(),
    sampleOneIn: sampleOneInOf(model.partition),
    missingObservations: model.ledger.missingAnywhere,
    partitions: { count: model.partition.followed, heard: model.ledger.partitionsHeard.length + 1 },
  };
}
