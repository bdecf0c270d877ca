import { isCallStep } from '../../../schemas/fault-command.js';
import type { Values } from '../../scenario/fault-options.js';
import { type DependencyAim, OptionError } from '../../scenario/fault-plan.js';

const steps = ['deliver', 'publish', 'confirm', 'ack', 'commit', 'request'] as const;

export const dependencyOption = {
  type: 'text',
  description: 'Act on its link to this one of `system.dependencies`, and not on that to the broker',
} as const;

export const tableOption = {
  type: 'text',
  description: 'Only at a statement or a commit that writes to this table',
} as const;

/** The options with which a kill or a cut is aimed at one step of one event. */
export const aimOptions = {
  before: {
    type: 'choice',
    choices: steps,
    description: 'Act just before this step, for one event that the seed picks',
  },
  after: {
    type: 'choice',
    choices: steps,
    description: 'Act right after this step, for one event that the seed picks',
  },
  dependency: { type: 'text', description: 'The dependency whose commit or request is meant' },
  table: tableOption,
} as const;

export interface Aim {
  isBefore: boolean;
  step: (typeof steps)[number];
  /** Such as `after commit to db`. */
  label: string;
  dependency: DependencyAim | undefined;
}

/** Undefined if no step is given. */
export function aimOf({
  before,
  after,
  dependency: name,
  table,
}: Values<typeof aimOptions>): Aim | undefined {
  if (before && after) throw new OptionError('Give before or after, not both.');
  const step = before ?? after;
  if (!isCallStep(step) && (table !== undefined || (step && name !== undefined)))
    throw new OptionError(
      `With ${table === undefined ? 'dependency' : 'table'}, the step must be commit or request.`,
    );
  if (!step) return undefined;
  const where = [name, table].filter((each) => each !== undefined).join(' ');
  return {
    isBefore: before !== undefined,
    step,
    label: `${before ? 'before' : 'after'} ${step}${where && ` to ${where}`}`,
    dependency: isCallStep(step) ? { name, step, table } : undefined,
  };
}
