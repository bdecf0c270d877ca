#!/usr/bin/env node
import { CommanderError } from 'commander';
import { exitCodes, InputError, messageOf } from '../base/errors.js';
import { abortAtSignals, signal } from './interruption.js';
import { complain } from './output.js';
import { program } from './program.js';

/**
 * Reports a bug in EventSim. Node's own exit code for a crash is 1, which CI would read as the verdict "fail", so we
 * exit with 2. The supervisor stops any process that is still running.
 */
function crash(error: unknown): never {
  complain(
    `EventSim itself failed. Please report this:\n${error instanceof Error ? error.stack : String(error)}\n`,
  );
  process.exit(exitCodes.badInput);
}

/**
 * A command line with a mistake never reaches its command, which would have replaced the results of an earlier run.
 * They are replaced here, so that CI cannot read an earlier pass as the result of this command.
 */
async function withdrawResults(args: string[]): Promise<void> {
  if (!args.some((word) => /^--(junit|out)\b/.test(word))) return;
  try {
    await (await import('./set-aside-results.js')).setAsideResults(args);
    (await import('./junit-file.js')).writeJunitOfRefused(args);
  } catch (error) {
    complain(`${messageOf(error)}\n`);
  }
}

process.on('uncaughtException', crash);
abortAtSignals();

try {
  await program.parseAsync();
} catch (error) {
  if (signal.aborted) {
    complain('\nInterrupted. Faults are healed, and all that was started is stopped.\n');
    process.exitCode = exitCodes.interrupted;
  } else if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : exitCodes.badInput;
    if (error.exitCode !== 0) await withdrawResults(process.argv.slice(2));
  } else if (error instanceof InputError) {
    complain(`${error.message}\n`);
    process.exitCode = exitCodes.badInput;
  } else crash(error);
}
