import type { Preview, TestbedFolder } from '../../../runtime/reporting/testbed-folder.js';
import { packBatch } from '../../../schemas/batch.js';
import { faultsIn } from '../../scenario/faults-section.js';
import type { Scenario } from '../../scenario/scenario.js';
import type { WorkloadEvent } from '../../workload/events.js';
import type { Monitor } from '../monitor/monitor.js';

const maxKeysPreviewed = 1000;

export const previewOf = ({ faults }: Scenario, events: readonly WorkloadEvent[]): Preview => ({
  keys: events.slice(0, maxKeysPreviewed).flatMap(({ keys }) => keys),
  conditions: faultsIn(faults).flatMap(({ condition }) => condition ?? []),
});

/**
 * Tells the adapters what the other components have declared, where they need that: for keys and bodies that go by
 * queue, and to test the headers of a publish against the bindings. They are told again when such a binding is new.
 */
export function briefAdapters(monitor: Monitor, folder: TestbedFolder, readsByQueue: boolean): void {
  const { conditions } = monitor.ledger.topology;
  let briefed = conditions.version;
  function brief(): void {
    briefed = conditions.version;
    const batch = packBatch(
      { ...monitor.identity, first: 0, ending: null, sentAtMs: null },
      monitor.declared,
    );
    folder.post('topology', 'ObservationBatch', batch);
    monitor.command('ObservationBatch', batch);
  }
  if (readsByQueue || briefed > 0) brief();
  monitor.rowListeners.add(() => {
    if (conditions.version !== briefed) brief();
  });
}
