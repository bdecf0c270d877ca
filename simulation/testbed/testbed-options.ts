import type { Settings } from '../../runtime/settings.js';
import { faultsIn } from '../scenario/faults-section.js';
import type { Scenario } from '../scenario/scenario.js';
import type { Broker } from './broker/broker.js';
import type { Launchers } from './instruments/launchers.js';
import type { ShellOptions } from './processes/shell.js';
import type { Supervisor } from './processes/supervisor.js';
import type { WorkloadEvent } from '../workload/events.js';

/** A run is recorded. The other two have no end, and one that listens lends the adapters no rules. */
export type Mode = 'run' | 'endless' | 'listening';

export interface TestbedOptions {
  scenario: Scenario;
  events: readonly WorkloadEvent[];
  runFolder: string;
  outputs: Pick<ShellOptions, 'logs' | 'scratch' | 'masks'>;
  mode: Mode;
  /** Someone may add faults by hand. */
  isInteractive: boolean;
  broker: Broker;
  brokerUrl: string;
  settings: Settings;
  supervisor: Supervisor;
  launchers: Launchers;
  signal: AbortSignal;
  onError: (error: unknown) => void;
}

const sparesByHand = 6;

/** How far faults may scale the process that hosts these components. */
export const mostInstances = ({ isInteractive, scenario }: TestbedOptions, names: string[]): number =>
  Math.max(
    isInteractive ? sparesByHand : 0,
    ...faultsIn(scenario.faults).map(
      (fault) => (names.includes(fault.components.component ?? '') && fault.mostInstances) || 0,
    ),
  );
