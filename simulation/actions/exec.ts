import { nowMs, until } from '../../base/clock.js';
import { defineAction, type ActivationContext } from './action.js';

export interface Execution {
  command: string;
  undo?: string | undefined;
  timeoutMs: number;
}

/** Its message says how the command ended, and holds neither the command nor its output. */
export class CommandFailure extends Error {}

/** Throws a CommandFailure. The undo is the supervisor's before the command starts, and runs even if that fails. */
export async function execute(
  stage: ActivationContext,
  { command, undo, timeoutMs }: Execution,
): Promise<void> {
  const { shell, signal } = stage.testbed;
  const name = stage.id.replace(/@.*/, '').replace('#', '-');
  const spec = { ...shell.stepSpec(command, name), keepsGroup: undo !== undefined };
  const child = shell.start(spec);
  if (undo !== undefined) {
    const run = shell.ownUndo(shell.stepSpec(undo, `${name}-undo`), child);
    stage.onHeal(async () => {
      const problem = await run();
      if (problem) stage.failed(`its undo ${problem}`);
    });
  }
  await until(() => child.exit !== undefined || signal.aborted, { timeoutMs, everyMs: 10 });
  const { exit } = child;
  if (!exit) await child.stop();
  const problem = shell.problemOf(spec.log, exit);
  if (problem) throw new CommandFailure(`its command ${problem}`);
}

export const exec = defineAction({
  description:
    "Runs a command in the scenario's folder, such as docker or kubectl. It has fired if that exits with 0",
  options: {
    command: { type: 'text', required: true, description: 'Run by `sh`' },
    name: {
      type: 'text',
      description: 'What reports call it. They never show the command, which may hold a password',
    },
    undo: {
      type: 'text',
      description: 'Run when it is healed, even if EventSim was killed. It has a minute',
    },
    timeout: { type: 'duration', default: '1min', min: 1, description: 'How long the command may take' },
  },
  plan: ({ command, name, undo, timeout }) => ({
    label: name ?? '',
    isKnownByPlace: name === undefined,
    timing: undo === undefined ? 'moment' : 'state',
    holdsMs: undo === undefined ? 0 : Infinity,
    async start(stage) {
      const atMs = nowMs();
      await execute(stage, { command, undo, timeoutMs: timeout });
      stage.fired({ atMs });
    },
  }),
});
