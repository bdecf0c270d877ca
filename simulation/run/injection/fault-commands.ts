import { wallMs } from '../../../base/clock.js';
import { type Fault, faultToWire } from '../../../schemas/fault.js';
import type { FaultCommand } from '../../../schemas/generated.js';
import type { FaultSelection } from '../../actions/core/ports.js';
import { leaseMs, renewEveryMs } from '../../testbed/monitor/command-sender.js';
import type { Testbed } from '../../testbed/testbed.js';

type Parts = Pick<Testbed, 'system' | 'connection' | 'commands'>;

const everyMessage = {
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

/** The fault commands that are in force at the adapters. It renews their leases until they are withdrawn. */
export class FaultCommands {
  readonly #parts: Parts;
  readonly #active = new Map<string, FaultCommand>();
  #renewal: NodeJS.Timeout | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  send({ id, salt }: Pick<FaultCommand, 'id' | 'salt'>, fault: Fault, selection: FaultSelection): void {
    const { system, connection, commands } = this.#parts;
    const command = system.registerFault({
      ...connection.scope,
      id,
      salt,
      ...faultToWire(fault),
      ...everyMessage,
      ...selection,
      leaseMs,
      issuedAtMs: wallMs(),
      shares: null,
    });
    this.#active.set(id, command);
    commands.send('FaultCommand', command);
    this.#renewal ??= setInterval(() => {
      for (const active of this.#active.values())
        commands.send('FaultCommand', { ...active, issuedAtMs: wallMs() });
    }, renewEveryMs);
  }

  withdraw(id: string): void {
    const { system, connection, commands } = this.#parts;
    if (!this.#active.delete(id)) return;
    system.unregisterFault(id);
    commands.send('HealCommand', { ...connection.scope, id });
    if (this.#active.size > 0) return;
    clearInterval(this.#renewal);
    this.#renewal = undefined;
  }
}
