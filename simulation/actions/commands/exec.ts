import { nowMs, until } from '../../../base/clock.js';
import { type Activation, defineAction } from '../core/action.js';
import type { Commands } from '../core/ports.js';

export interface Execution {
  command: string;
  undo?: string | undefined;
  timeoutMs: number;
}

/** Its message says how the command ended, and holds neither the command nor its output. */
export class CommandFailure extends Error {}

/**
 * Runs a fault's command, and throws a CommandFailure if that fails. The supervisor is given the undo at once, so the
 * undo runs even if the command fails or the Simulation is killed.
 */
export async function execute(
  activation: Activation,
  commands: Commands,
  { command, undo, timeoutMs }: Execution,
): Promise<void> {
  const name = activation.id.replace(/@.*/, '').replace('#', '-');
  const spec = { ...commands.stepSpec(command, name), keepsGroup: undo !== undefined };
  const child = commands.start(spec);
  if (undo !== undefined) {
    const run = commands.ownUndo(commands.stepSpec(undo, `${name}-undo`), child);
    activation.onHeal(async () => {
      const problem = await run();
      if (problem) activation.failed(`its undo ${problem}`);
    });
  }
  await until(() => child.exit !== undefined || activation.interruption.aborted, { timeoutMs, everyMs: 10 });
  const { exit } = child;
  if (!exit) await child.stop();
  const problem = commands.problemOf(spec.log, exit);
  if (problem) throw new CommandFailure(`its command ${problem}`);
}

export const exec = defineAction({
  description: 'Runs a command, such as docker or kubectl, in the folder of the scenario',
  options: {
    command: { type: 'text', required: true, description: 'The command, which `sh` runs' },
    name: {
      type: 'text',
      description: 'What reports call it, since they never show the command',
    },
    undo: {
      type: 'text',
      description: 'A command to run when the fault is healed',
    },
    timeout: { type: 'duration', default: '1min', min: 1, description: 'How long the command may take' },
  },
  plan: ({ command, name, undo, timeout }) => ({
    label: name ?? '',
    isKnownByPlace: name === undefined,
    timing: undo === undefined ? 'moment' : 'state',
    holdsMs: undo === undefined ? 0 : Infinity,
    async start(activation, { commands }) {
      const atMs = nowMs();
      await execute(activation, commands, { command, undo, timeoutMs: timeout });
      activation.fired({ atMs });
    },
  }),
});
