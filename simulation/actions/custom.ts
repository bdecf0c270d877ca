import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { nowMs, withTimeout } from '../../base/clock.js';
import { InputError, messageOf } from '../../base/errors.js';
import { plain, quoted } from '../../base/text.js';
import { readTextFile } from '../../base/files/text-file.js';
import { mapping, oneOf } from '../../base/files/yaml-fields.js';
import { type Options, optionTypes } from '../scenario/fault-options.js';
import { OptionError } from '../scenario/fault-plan.js';
import { entryKeys, type FaultEntry, faultEntry } from '../scenario/faults-section.js';
import { CommandFailure, execute } from './commands/exec.js';
import type { Action, ActionKind, ActionTable, Activation } from './core/action.js';
import type { Ports } from './core/ports.js';
import { builtInActions } from './table.js';

/** What a custom action's `start` is given to work with. */
export interface ActionContext {
  /** The address of the application's vhost. It leads straight to the broker, and not through the proxy. */
  brokerUrl: string;
  /** The folder in which the scenario's commands run. */
  folder: string;
  /** Aborted when the action is to end. */
  signal: AbortSignal;
  /** The instances that were alive when the action started. `pid` is that of the adapter, so behind the proxy it is the proxy's. */
  instances: { component: string; name: string; host: string; pid: number }[];
  /**
   * Runs a command as the `exec` fault does, and rejects if it fails.
   *
   * @param command - Run by `sh` in the scenario's folder. It may take a minute.
   * @param undo - Run when the action is healed, even if EventSim has been killed by then.
   */
  exec: (command: string, undo?: string) => Promise<void>;
}

/**
 * A fault of your own. A module under a scenario's `actions` exports one by default, or a list of them.
 * It has either `start` or `faults`.
 */
export interface CustomAction<Given = Record<string, unknown>> {
  /** The key by which an entry of `faults` names it. */
  name: string;
  /** Shown in the console's form. */
  description?: string;
  /** The options that a scenario may give it, by name. EventSim checks them before the run. */
  options?: Options;
  /**
   * Starts the fault. It may be async, and may take a minute.
   *
   * @param options - The scenario's values, with defaults filled in and durations in milliseconds.
   * @param context - The running system.
   * @returns False if it found nothing to act on, or a function that heals it. It counts as fired unless it returns false or throws.
   */
  start?(options: Given, context: ActionContext): unknown;
  /**
   * Makes the action a shorthand for built-in faults.
   *
   * @param options - The scenario's values, with defaults filled in and durations in milliseconds.
   * @returns Entries as they would stand under `faults`. They run together.
   */
  faults?(options: Given): unknown[];
}

const timeoutMs = 60_000;

const callable = z.custom((value) => typeof value === 'function', 'Expected a function.').optional();
const option = mapping({
  type: oneOf(...optionTypes),
  description: z.string().default(''),
  required: z.boolean().optional(),
  default: z.unknown().optional(),
  choices: z.array(z.string()).min(1).optional(),
  min: z.number().optional(),
  max: z.number().optional(),
}).refine(
  ({ type, choices }) => (type === 'choice') === (choices !== undefined),
  'Give choices with the type choice, and with no other.',
);
const definition = mapping({
  name: z.string().regex(/^[a-z]\w{0,49}$/i, 'A name is a letter, then up to 49 letters, digits and _.'),
  description: z.string().default(''),
  options: z.record(z.string(), option).default({}),
  start: callable,
  faults: callable,
}).refine(
  ({ start, faults }) => (start === undefined) !== (faults === undefined),
  'Give either start or faults.',
);

async function start(
  custom: CustomAction,
  options: Record<string, unknown>,
  activation: Activation,
  { adapters, broker, commands }: Ports,
): Promise<void> {
  const context: ActionContext = {
    brokerUrl: broker.url,
    folder: commands.folder,
    signal: activation.ending,
    instances: adapters
      .alive()
      .flatMap(({ components, instance, host, pid }) =>
        components.map(({ name }) => ({ component: name, name: instance, host, pid })),
      ),
    exec: (command, undo) => execute(activation, commands, { command, undo, timeoutMs }),
  };
  // An error's message may quote a command or an address, as those of child_process do, so it is not recorded.
  const call = (part: string, work: () => unknown): Promise<unknown> => {
    const done = (async () => await work())().catch((error: unknown) => {
      if (error instanceof CommandFailure) throw error;
      commands.noteFailure(`The ${part} of ${custom.name}`, messageOf(error));
      throw new Error(`its ${part} threw an error`);
    });
    return withTimeout(done, timeoutMs, `Its ${part}`);
  };
  const atMs = nowMs();
  const result = await call('start', () => custom.start?.(options, context));
  if (typeof result === 'function') activation.onHeal(() => call('end', result as () => unknown));
  if (result === false) activation.missed('its start gave false');
  else activation.fired({ atMs });
}

function entriesOf(custom: CustomAction, options: Record<string, unknown>): FaultEntry<Action>[] {
  let stated;
  try {
    stated = [...(custom.faults?.(options) ?? [])];
  } catch (error) {
    throw new OptionError(messageOf(error));
  }
  const { data, error } = z.array(faultEntry(builtInActions)).min(1).safeParse(stated);
  if (data) return data;
  const [issue] = error.issues;
  throw new OptionError(`Its faults are not valid at ${issue?.path.join('.')}: ${issue?.message}`);
}

function kindOf(custom: CustomAction, { description, options }: Omit<ActionKind, 'plan'>): ActionKind {
  return {
    description,
    options,
    plan(given): Action | FaultEntry<Action>[] {
      if (!custom.faults) {
        const label = typeof given.component === 'string' ? given.component : '';
        return {
          label,
          timing: 'state',
          holdsMs: Infinity,
          start: (activation, ports) => start(custom, given, activation, ports),
        };
      }
      return entriesOf(custom, given);
    },
  };
}

/** Returns the built-in actions together with those that these modules export. */
export async function loadActions(files: readonly string[], folder: string): Promise<ActionTable> {
  const table = { ...builtInActions };
  for (const file of files) {
    const path = resolve(folder, file);
    readTextFile(path);
    const module = (await withTimeout(import(pathToFileURL(path).href), timeoutMs, 'Loading it').catch(
      (error: unknown) => {
        throw new InputError(`Cannot load ${plain(file)}: ${plain(messageOf(error))}`);
      },
    )) as { default?: unknown };
    for (const custom of [module.default].flat()) {
      const result = definition.safeParse(custom);
      if (!result.success)
        throw new InputError(
          `The default export of ${plain(file)} is not an action:\n${z.prettifyError(result.error)}`,
        );
      const { name } = result.data;
      if (name in table || entryKeys.includes(name))
        throw new InputError(`${plain(file)}: The name ${quoted(name)} is taken.`);
      table[name] = kindOf(custom as CustomAction, result.data);
    }
  }
  return table;
}
