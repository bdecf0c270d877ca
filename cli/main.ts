#!/usr/bin/env node
import { CommanderError } from 'commander';
import { exitCodes, InputError } from '../schemas/errors.js';
import { abortAtSignals, signal } from './interruption.js';
import { complain } from './output.js';
import { program } from './program.js';

/** Node would exit with 1, which a pipeline reads as a verdict. The supervisor stops what we leave. */
function crash(error: unknown): never {
  complain(
    `EventSim itself failed. Please report this:\n${error instanceof Error ? error.stack : String(error)}\n`,
  );
  process.exit(exitCodes.badInput);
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
  } else if (error instanceof InputError) {
    complain(`${error.message}\n`);
    process.exitCode = exitCodes.badInput;
  } else crash(error);
}
