import { nowMs } from '../../../base/clock.js';
import type { LifecycleRules } from '../../../ledger/context/judging-context.js';
import type { Inspector } from '../../../rabbitmq/client/inspector.js';
import type { TestbedFolder } from '../../../reporting/testbed-folder.js';
import { packBatch } from '../../../schemas/batch.js';
import type { Definitions } from '../../scenario/definitions.js';
import type { Broker } from '../broker/broker.js';
import type { CommandSender } from '../monitor/command-sender.js';
import type { Monitor } from '../monitor/monitor.js';
import type { RunReporter } from '../monitor/run-reporter.js';
import { declarationsIn, linksIn, missingDeadLetterExchanges } from './declared.js';
import { applyPolicies } from './policies.js';

export interface TopologySyncParts {
  /** Those of the scenario's `system.definitions`. */
  statedDefinitions: Definitions | undefined;
  exportDefinitions: Broker['definitions'];
  /** Starts the shovels that had to wait for the components, and gives the names of all that run. */
  startShovels: () => Promise<string[]>;
  rules: LifecycleRules;
  inspector: Inspector;
  monitor: Monitor;
  reporter: RunReporter;
  commands: CommandSender;
  folder: TestbedFolder;
  flush: () => Promise<unknown>;
}

/**
 * An adapter sees only the queues and bindings that its own program declares. This tells the ledger of those that no
 * adapter saw, such as the ones from `system.setup`, and tells each adapter of those that the others declared.
 */
export class TopologySync {
  readonly #parts: TopologySyncParts;
  readonly #createdAtMs = nowMs();
  #knowsBindings = false;

  constructor(parts: TopologySyncParts) {
    this.#parts = parts;
  }

  /** Whether the broker itself has listed its bindings, so that there are none that the ledger doesn't know. */
  get knowsBindings(): boolean {
    return this.#knowsBindings;
  }

  /** Call it once the components have declared what they need, and before the first event. */
  async share(): Promise<void> {
    const { statedDefinitions, exportDefinitions, startShovels, monitor, reporter, flush } = this.#parts;
    const askedAtMs = nowMs();
    const exported = await exportDefinitions();
    this.#knowsBindings = exported !== undefined;
    const definitions = exported ?? statedDefinitions;
    // The scenario's file tells how things stood before any component had bound or unbound anything.
    if (definitions) reporter.declare(declarationsIn(definitions), exported ? askedAtMs : this.#createdAtMs);
    await flush();
    if (definitions) applyPolicies(definitions.policies, monitor, reporter);
    if (statedDefinitions) {
      await flush();
      reporter.declare(linksIn(statedDefinitions, await startShovels()));
    }
    this.#informAdapters();
    await flush();
  }

  /** Tells the ledger of each dead-letter exchange that a queue names and the broker doesn't have. */
  async checkDeadLetterExchanges(): Promise<void> {
    const { monitor, reporter, inspector } = this.#parts;
    reporter.declare(await missingDeadLetterExchanges(monitor.ledger.topology, inspector));
  }

  /**
   * A publisher's adapter needs the bindings for two things: to find the queue whose key or body format applies, and
   * to match a message's headers against a headers exchange. So it is told again whenever such a binding is new.
   */
  #informAdapters(): void {
    const { rules, monitor, reporter, commands, folder } = this.#parts;
    const { conditions } = monitor.ledger.topology;
    let sentVersion = conditions.version;
    function inform(): void {
      sentVersion = conditions.version;
      const header = { ...reporter.identity, first: 0, ending: null, sentAtMs: null };
      const batch = packBatch(header, monitor.declared);
      folder.post('topology', 'ObservationBatch', batch);
      commands.send('ObservationBatch', batch);
    }
    if (rules.queueKeys.length > 0 || rules.bodies.length > 0 || sentVersion > 0) inform();
    monitor.on('observations', () => {
      if (conditions.version !== sentVersion) inform();
    });
  }
}
