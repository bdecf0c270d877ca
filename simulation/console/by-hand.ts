import { isSeq, parseDocument } from 'yaml';
import { nowMs } from '../../base/clock.js';
import type { Settings } from '../../runtime/settings.js';
import { InputError } from '../../base/errors.js';
import { YamlFile } from '../../base/files/yaml-file.js';
import type { ActionTable } from '../actions/core/action.js';
import type { ScheduledEntry } from '../run/injection/injector.js';
import { faultEntry } from '../scenario/faults-section.js';
import { faultProblems } from '../scenario/references.js';
import { allNames } from '../scenario/system-section.js';
import { checkBroker } from '../run/check-broker.js';
import type { Live } from './live.js';
import type { ActionView } from '../render/views.js';

interface ManualFault {
  /** The entry as it would stand in a scenario. */
  stated: Record<string, unknown>;
  scheduled: ScheduledEntry;
  atMs: number;
  stoppedAtMs?: number;
}

const maxFaults = 1000;
/** A saved scenario has this much traffic before its first fault and after its last. */
const marginMs = 2000;
/** A fault that happens once is withdrawn after this long, which is enough for its command to reach the adapters. */
const deliveryMs = 1500;

const duration = (ms: number): string => `${Math.max(1, Math.round(ms / 100)) / 10}s`;

/** The faults that someone injects from the console. It remembers them, so that they can be saved as a scenario. */
export class ByHand {
  readonly #live: Live;
  readonly #settings: Settings;
  readonly #table: ActionTable;
  readonly #faults: ManualFault[] = [];

  /** `exec` runs any command as our user, so it is there only if asked for. */
  constructor(live: Live, settings: Settings, allowExec: boolean) {
    const { exec, ...others } = live.activeRun.scenario.actionTable;
    this.#live = live;
    this.#settings = settings;
    this.#table = allowExec && exec ? { ...others, exec } : others;
    live.activeRun.sampler.on('sample', ({ timeMs }) => {
      for (const { scheduled, atMs } of this.#faults.slice(-50))
        if (scheduled.isOver && timeMs - atMs > deliveryMs) scheduled.stop();
    });
  }

  get canSave(): boolean {
    return this.#faults.length > 0;
  }

  get actions(): ActionView[] {
    return Object.entries(this.#table).map(([name, { description, options }]) => ({
      name,
      description,
      options,
    }));
  }

  /** `source` is an entry of `faults`, in YAML or JSON. Throws an InputError. */
  inject(source: string): void {
    const { testbed, injector } = this.#live.activeRun;
    const { scenario, monitor } = testbed;
    const file = new YamlFile(source, '');
    const result = faultEntry(this.#table).safeParse(file.value, { reportInput: true });
    const names = testbed.system.isAttached ? monitor.registry.components : allNames(scenario.system);
    const problems = result.success
      ? faultProblems({ ...scenario, faults: [result.data] }, names).map(({ message }) => message)
      : result.error.issues.map(({ path, message, input }) =>
          [path.at(-1), input === undefined ? 'It is missing.' : message].filter(Boolean).join(': '),
        );
    if (!result.success || problems.length > 0) throw new InputError(problems.join('\n'));
    checkBroker({ ...scenario, faults: [result.data] }, this.#settings, testbed.broker.isPrivate);
    if (this.#faults.length >= maxFaults)
      throw new InputError(`At most ${maxFaults} faults can be added by hand.`);
    const scheduled = injector.add(result.data);
    if (!scheduled) throw new InputError('The run has been healed, and is about to be judged.');
    this.#faults.push({
      stated: typeof file.value === 'string' ? { [file.value]: {} } : (file.value as ManualFault['stated']),
      scheduled,
      atMs: nowMs(),
    });
  }

  /** Heals the fault with this id. With no id it heals all, including the scenario's own. */
  stop(id?: number): void {
    const { scheduled } = this.#live.activeRun.injector;
    for (const each of id === undefined ? scheduled : scheduled.slice(id, id + 1)) {
      const fault = this.#faults.find((other) => other.scheduled === each);
      if (fault && !each.isOver) fault.stoppedAtMs ??= nowMs();
      each.stop();
    }
  }

  /** The text of the scenario, with these faults added at the times when they were injected. */
  toScenario(): string {
    const { mode, testbed } = this.#live.activeRun;
    const { scenario, monitor } = testbed;
    const document = parseDocument(scenario.source, { merge: true });
    const startMs = mode === 'run' ? this.#live.startMs : (this.#faults[0]?.atMs ?? 0) - marginMs;
    let endMs = 0;
    const added = this.#faults.map(
      ({
        stated,
        scheduled: { entry, records, isOver },
        atMs,
        stoppedAtMs = isOver ? undefined : nowMs(),
      }) => {
        const timing: Record<string, unknown> = { at: duration(atMs - startMs + entry.atMs) };
        const isLasting = !('fault' in entry) || entry.fault.timing !== 'moment';
        if (entry.everyMs !== undefined)
          timing.times = Math.max(1, ...records.map(({ windows }) => windows.length));
        else if (stoppedAtMs !== undefined && isLasting)
          timing.for = duration(stoppedAtMs - atMs - entry.atMs);
        endMs = Math.max(
          endMs,
          stoppedAtMs ?? atMs,
          ...records.map(({ windows }) => windows.at(-1)?.toMs ?? 0),
        );
        return document.createNode({ ...stated, ...timing });
      },
    );
    const own: unknown = document.get('faults');
    document.set('faults', document.createNode([...(isSeq(own) ? own.items : own ? [own] : []), ...added]));

    const spanMs = endMs - startMs + marginMs;
    const { workload } = scenario;
    if (mode !== 'run' && !workload) document.set('duration', duration(spanMs));
    if (mode !== 'run' && workload && workload.file === undefined)
      document.setIn(['workload', 'count'], Math.ceil((spanMs * workload.rate) / 1000));
    if (mode === 'listening') {
      const { receivers, senders } = monitor.ledger.flow;
      const leaves = [...receivers].filter((name) => !senders.has(name)).sort();
      document.setIn(
        ['lifecycle', 'endsAt'],
        document.createNode(leaves.length > 1 ? [{ anyOf: leaves }] : leaves),
      );
    }
    return document.toString({ lineWidth: 0 });
  }
}
