import type { Identity } from '../../runtime/reporting/batcher.js';
import type { Expression } from '../../base/expressions/expression.js';
import { MessageVariables } from '../../schemas/bodies/message-variables.js';
import type { FaultCommand, Step } from '../../schemas/generated.js';
import type { Observation } from '../../schemas/observation.js';
import { matchesTopic } from '../../rabbitmq/model/topic.js';
import type { Fate, Passing } from './fault.js';

/** One step of one message, which a fault may hit. */
export interface Occasion {
  step: Step;
  identity: Pick<Identity, 'instance' | 'incarnation'>;
  row: Pick<Observation, 'component' | 'peer' | 'keys' | 'queue' | 'routingKey'>;
  /** An ack and a confirm have no message with them. */
  passing?: Passing | undefined;
  /** Whether the protocol allows this fate here. A fault that it doesn't allow keeps its dose. */
  allows?: ((fate: Fate) => boolean) | undefined;
}

export function isMeantFor(command: FaultCommand, instance: string, component: string): boolean {
  return (command.components?.includes(component) ?? true) && (command.instance ?? instance) === instance;
}

export function selects(command: FaultCommand, { step, identity, row }: Occasion): boolean {
  return (
    command.step === step &&
    isMeantFor(command, identity.instance, row.component) &&
    (command.from?.includes(row.peer) ?? true) &&
    (command.queue ?? row.queue) === row.queue &&
    (command.routingKey === null || matchesTopic(command.routingKey, row.routingKey))
  );
}

/** A message of another shape, for which it can't be evaluated, is not meant. */
export function fits(where: Expression, passing: Passing | undefined): boolean {
  try {
    return passing !== undefined && where(new MessageVariables(passing.message, passing.codec)) === true;
  } catch {
    return false;
  }
}

/** basic.get has one answer, and the client waits for it. */
export const fitsOneAnswer = ({ copies, hold }: Fate): boolean => copies < 2 && !hold?.behind;

/** With auto-ack the delivery is its own ack, but there is no frame to lose. */
export const fitsAnAutoAck = ({ copies }: Fate): boolean => copies === 1;
