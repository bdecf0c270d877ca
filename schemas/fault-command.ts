import { type Decoded, decode, encode } from './codec.js';
import type { CallStep, DependencyFaultCommand, FaultCommand, Step } from './generated.js';

/** A step of a message, or of a call to a dependency. */
export type AnyStep = Step | CallStep;

/** A command to start a fault, on the broker's side or, if it has `dependencies`, on theirs. */
export interface AnyFaultCommand
  extends Omit<FaultCommand, 'step'>, Partial<Pick<DependencyFaultCommand, 'dependencies' | 'table'>> {
  step: AnyStep | null;
}

export type FaultMessage = Extract<Decoded, { name: 'FaultCommand' | 'DependencyFaultCommand' }>;

export const isCallStep = (step: AnyStep | null | undefined): step is CallStep =>
  step === 'request' || step === 'commit';

/** A fault on a dependency travels in a message of its own, which adapters that know only the broker pass over. */
export function faultMessageOf({ dependencies, table = null, step, ...rest }: AnyFaultCommand): FaultMessage {
  const command = { ...rest, step: isCallStep(step) ? null : step };
  if (!dependencies) return { name: 'FaultCommand', value: command };
  const { system, systemVersion, run } = rest;
  const own = { dependencies, table, step: isCallStep(step) ? step : null };
  return {
    name: 'DependencyFaultCommand',
    value: { system, systemVersion, run, ...own, command: encode('FaultCommand', command) },
  };
}

export function faultCommandIn({ name, value }: FaultMessage): AnyFaultCommand {
  if (name === 'FaultCommand') return value;
  const { dependencies, table, step } = value;
  return { ...decode('FaultCommand', value.command), dependencies, table, step };
}
