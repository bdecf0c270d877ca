import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { nowMs, withTimeout } from '../../base/clock.js';
import { InputError, messageOf } from '../../base/errors.js';
import { plain, quoted } from '../../base/text.js';
import { readTextFile } from '../../base/files/text-file.js';
import { mapping, oneOf } from '../../base/files/yaml-fields.js';
import { entryKeys } from '../scenario/faults-section.js';
import { type Action, type ActionKind, OptionError, type ActivationContext } from './action.js';
import { CommandFailure, execute } from './exec.js';
import { type Options, optionTypes } from '../scenario/fault-options.js';
import { type ActionTable, builtInActions } from './table.js';

export interface ActionContext {
  brokerUrl: string;
  /** The scenario's. */
  folder: string;
  /** Aborted when the action is to end. */
  signal: AbortSignal;
  /** The live ones. A pid is that of the adapter's process. */
  instances: { component: string; name: string; host: string; pid: number }[];
  /** As the `exec` action does it, so `undo` runs even if EventSim is killed. It rejects if the command fails. */
  exec: (command: string, undo?: string) => Promise<void>;
}

/** What a module named under a scenario's `actions` exports by default, alone or in a list. It has `start` or `faults`. */
export interface CustomAction<Given = Record<string, unknown>> {
  name: string;
  description?: string;
  options?: Options;
  /** It has fired unless it throws or gives false. A function that it gives is called to heal it. */
  start?(options: Given, context: ActionContext): unknown;
  /** Entries of `faults`, which run together. */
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
  stage: ActivationContext,
): Promise<void> {
  const { testbed } = stage;
  const context: ActionContext = {
    brokerUrl: testbed.brokerUrl,
    folder: testbed.scenario.folder,
    signal: stage.ending,
    instances: testbed.alive.flatMap(({ components, instance, host, pid }) =>
      components.map(({ name }) => ({ component: name, name: instance, host, pid })),
    ),
    exec: (command, undo) => execute(stage, { command, undo, timeoutMs }),
  };
  // An error's message may quote a command or an address, as those of child_process do, so it is not recorded.
  const call = (part: string, work: () => unknown): Promise<unknown> => {
    const done = (async () => await work())().catch((error: unknown) => {
      if (error instanceof CommandFailure) throw error;
      testbed.shell.noteFailure(`The ${part} of ${custom.name}`, messageOf(error));
      throw new Error(`its ${part} threw an error`);
    });
    return withTimeout(done, timeoutMs, `Its ${part}`);
  };
  const atMs = nowMs();
  const result = await call('start', () => custom.start?.(options, context));
  if (typeof result === 'function') stage.onHeal(() => call('end', result as () => unknown));
  if (result === false) stage.missed('its start gave false');
  else stage.fired({ atMs });
}

function kindOf(custom: CustomAction, { description, options }: Omit<ActionKind, 'plan'>): ActionKind {
  return {
    description,
    options,
    plan(given): Action | unknown[] {
      if (!custom.faults) {
        const label = typeof given.component === 'string' ? given.component : '';
        return { label, timing: 'state', holdsMs: Infinity, start: (stage) => start(custom, given, stage) };
      }
      try {
        return [...custom.faults(given)];
      } catch (error) {
        throw new OptionError(messageOf(error));
      }
    },
  };
}

/** The built-in actions, with those of these modules. */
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
