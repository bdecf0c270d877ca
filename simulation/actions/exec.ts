import { nowMs, until } from '../../runtime/clock.js';
import { endOfLog } from '../testbed/log-file.js';
import { describeExit } from '../testbed/supervisor.js';
import { defineAction, type Stage } from './action.js';

export interface Execution {
  command: string;
  undo?: string | undefined;
  timeoutMs: number;
}

/** Returns what went wrong. The undo is the supervisor's before the command starts, and runs even if that fails. */
export async function execute(
  stage: Stage,
  { command, undo, timeoutMs }: Execution,
): Promise<string | undefined> {
  const { shell, signal } = stage.testbed;
  const name = stage.id.replace(/@.*/, '').replace('#', '-');
  const spec = { ...shell.spec(command, name), keepsGroup: undo !== undefined };
  const child = shell.start(spec);
  if (undo !== undefined) {
    const run = shell.ownUndo(shell.spec(undo, `${name}-undo`), child);
    stage.onHeal(async () => {
      const problem = await run();
      if (problem) stage.failed(`its undo ${problem}`);
    });
  }
  await until(() => child.exit !== undefined || signal.aborted, { timeoutMs, everyMs: 10 });
  const { exit } = child;
  if (!exit) await child.stop();
  return exit?.code === 0 ? undefined : `its command ${describeExit(exit)}. ${endOfLog(spec.log)}`;
}

export const exec = defineAction({
  description:
    "Runs a command in the scenario's folder, such as docker or kubectl. It has fired if that exits with 0",
  options: {
    command: { type: 'text', required: true, description: 'Run by `sh`' },
    undo: {
      type: 'text',
      description: 'Run when it is healed, even if EventSim was killed. It has a minute',
    },
    timeout: { type: 'duration', default: '1min', min: 1, description: 'How long the command may take' },
  },
  plan: ({ command, undo, timeout }) => ({
    label: command,
    timing: undo === undefined ? 'moment' : 'state',
    holdsMs: undo === undefined ? 0 : Infinity,
    async start(stage) {
      const atMs = nowMs();
      const problem = await execute(stage, { command, undo, timeoutMs: timeout });
      if (problem) stage.failed(problem);
      else stage.fired({ atMs });
    },
  }),
});
