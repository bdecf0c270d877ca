import { wallMs } from '../../../base/clock.js';
import type { FaultCommand, FaultOptions, Share } from '../../../schemas/generated.js';
import type { FaultOrder } from '../../actions/action.js';
import { leaseMs, renewEveryMs } from '../../testbed/monitor/monitor.js';
import type { Testbed } from '../../testbed/testbed.js';

const noOptions: FaultOptions = {
  delayMs: 0,
  jitterMs: 0,
  clean: false,
  toBroker: true,
  fromBroker: true,
  bytesPerSecond: 0,
  queue: null,
  behind: 0,
  damage: 'bitFlip',
  field: '',
  value: '',
  exchange: null,
  routingKey: null,
  offsetMs: 0,
};

const everything = {
  from: null,
  instance: null,
  queue: null,
  routingKey: null,
  where: null,
  threshold: 1,
  limit: null,
  nth: null,
  everyNth: null,
};

/** The fault commands in force. It keeps their leases up. */
export class FaultCommands {
  readonly #testbed: Testbed;
  readonly #active = new Map<string, FaultCommand>();
  #renewal: NodeJS.Timeout | undefined;

  constructor(testbed: Testbed) {
    this.#testbed = testbed;
  }

  give(fault: Pick<FaultCommand, 'id' | 'kind' | 'salt'>, order: FaultOrder): void {
    const { monitor, folder, isAttached } = this.#testbed;
    const options = { ...noOptions, ...order.options };
    const command = {
      ...monitor.scope,
      ...fault,
      ...everything,
      ...order,
      options,
      leaseMs,
      issuedAtMs: wallMs(),
      shares: null,
    };
    const shares = isAttached && command.limit !== null ? this.#sharesOf(command, command.limit) : null;
    this.#active.set(fault.id, { ...command, shares });
    folder.post(fault.id, 'FaultCommand', command);
    monitor.command('FaultCommand', { ...command, shares });
    this.#renewal ??= setInterval(() => {
      for (const active of this.#active.values())
        monitor.command('FaultCommand', { ...active, issuedAtMs: wallMs() });
    }, renewEveryMs);
  }

  withdraw(id: string): void {
    const { monitor, folder } = this.#testbed;
    if (!this.#active.delete(id)) return;
    folder.withdraw(id, 'FaultCommand');
    monitor.command('HealCommand', { ...monitor.scope, id });
    if (this.#active.size > 0) return;
    clearInterval(this.#renewal);
    this.#renewal = undefined;
  }

  /** With no folder to count hits in, the instances that it can hit get equal parts. An idle one gets none, unless all are idle. */
  #sharesOf({ components, instance, queue, step }: FaultCommand, limit: number): Share[] {
    const { alive, monitor } = this.#testbed;
    const isOutgoing = step === 'publish' || step === 'confirm';
    const candidates = alive.flatMap((heartbeat) => {
      const meant = heartbeat.components.filter(
        ({ name, consumes }) =>
          (components?.includes(name) ?? true) &&
          (isOutgoing || consumes.some((read) => (queue ?? read) === read)),
      );
      const { incarnation } = heartbeat;
      const isBusy = monitor.ledger.incarnations.get(incarnation)?.lastTrafficMs !== -Infinity;
      return meant.length > 0 && (instance ?? heartbeat.instance) === heartbeat.instance
        ? [{ incarnation, isBusy }]
        : [];
    });
    const busy = candidates.filter(({ isBusy }) => isBusy);
    return (busy.length > 0 ? busy : candidates).map(({ incarnation }, index, { length }) => ({
      incarnation,
      limit: Math.floor(limit / length) + Number(index < limit % length),
    }));
  }
}
