// Reads the files and flags of `discover` into the system to start and the traffic to give it.
import { dirname, resolve } from 'node:path';
import { InputError } from '../../base/errors.js';
import { readTextFile } from '../../base/files/text-file.js';
import { nearest, quoted } from '../../base/text.js';
import { kindOfFile, usualFileIn } from '../scenario/other-files.js';
import { workloadSection } from '../scenario/workload-section.js';
import { firstOf, streamBodies } from '../workload/files/bodies.js';
import { contentOf, type Sample, sampleBodyOf, valuesIn } from '../workload/samples/samples.js';
import { fieldsOf, roleOf } from './infer/message-fields.js';
import { leastEvents } from './infer/origin.js';
import { samplesFromAsyncApi } from './sources/asyncapi.js';
import { redirectedCommand, systemFromCommands } from './sources/commands.js';
import { systemFromCompose } from './sources/compose-file.js';
import { commandsIn, readProcfile } from './sources/procfile.js';
import type { SystemDraft } from './sources/system-draft.js';
import type { Replay } from './watch/watch.js';

export interface Inputs {
  from: string[];
  command: string[];
  skip: string[];
  env?: string | undefined;
  allowRemote?: boolean | undefined;
  setup?: string | undefined;
  drive?: string | undefined;
  samples?: string | undefined;
  to?: string | undefined;
  exchange?: string | undefined;
}

export interface Application {
  draft: SystemDraft;
  /** Where its commands run. */
  folder: string;
  /** The name of the component that runs `--drive`. */
  drive: string | undefined;
  replay: Replay | undefined;
}

const samplesSent = { least: 2 * leastEvents, most: 200 };

function samplesFromFile(file: string, { to, exchange }: Inputs): { samples: Sample[]; to: object } {
  if (to === undefined && exchange === undefined)
    throw new InputError('Say with --to where the samples go: a queue, or the URL to POST them to.');
  const destination =
    exchange === undefined
      ? /^https?:\/\//.test(to ?? '')
        ? { http: to }
        : { queue: to }
      : { exchange, routingKey: to };
  const workload = workloadSection.parse({ file, to: { queue: '' } });
  const bodies = [...firstOf(streamBodies(workload, '.', 0, { read: [], keys: [] }), samplesSent.most)];
  if (bodies.length === 0) throw new InputError(`${file} has no samples.`);
  const properties = { contentType: 'application/json' };
  return {
    samples: bodies.map(({ text }) => ({ properties, ...sampleBodyOf(Buffer.from(text)) })),
    to: destination,
  };
}

/** The ids in the samples get new values, so that a few samples make enough events, and none is in a store already. */
function replayOf({ samples, to }: { samples: Sample[]; to: object }): Replay {
  const values = samples.map(valuesIn);
  const ids = samples.flatMap((sample) => {
    const message = {
      content: contentOf(sample),
      properties: { headers: sample.headers },
      exchange: '',
      routingKey: '',
    };
    const fields = fieldsOf(message);
    const withRole = (isWanted: (role: string) => boolean): string[] =>
      [...fields.keys()].filter((path) => isWanted(roleOf(path, fields)));
    // One sample can't show which ids differ between events, so only the first is taken for the event's own.
    const named = withRole((role) => role === 'businessId').slice(0, samples.length > 1 ? undefined : 1);
    return [
      ...(named.length > 0 ? named : withRole((role) => role === 'businessValue')),
      ...withRole((role) => role === 'envelopeId'),
    ];
  });
  // An id that several samples share, such as a customer's, refers to something else and must stay.
  const differs = (path: string): boolean => {
    const own = values.flatMap((each) => each.get(path) ?? []);
    return own.length > 0 && new Set(own).size === own.length;
  };
  return {
    samples,
    workload: {
      to,
      fresh: [...new Set(ids)].filter(differs),
      count: Math.max(samplesSent.least, samples.length),
    },
  };
}

function skip(names: readonly string[], { system, notes }: SystemDraft): void {
  for (const name of names) {
    if (!Object.hasOwn(system.components, name))
      throw new InputError(
        `--skip: There is no component ${quoted(name)}.${nearest(name, Object.keys(system.components))}`,
      );
    Reflect.deleteProperty(system.components, name);
    notes.push({ path: ['components'], text: `${name} is left out, by --skip.` });
  }
  if (Object.keys(system.components).length === 0)
    throw new InputError('There is no component left to start.');
}

export async function applicationOf(inputs: Inputs): Promise<Application> {
  const [empty] =
    Object.entries(inputs).find(([, value]) => typeof value === 'string' && value.trim() === '') ?? [];
  if (empty !== undefined && !['broker', 'exchange', 'to'].includes(empty))
    throw new InputError(`--${empty} is empty.`);
  if (inputs.samples === undefined && (inputs.to ?? inputs.exchange) !== undefined)
    throw new InputError('--to and --exchange say where --samples go, and there are none.');
  const files = inputs.from.map((path) => {
    const source = readTextFile(path);
    // A file of commands may have any name.
    return {
      path,
      source,
      kind: kindOfFile(path, source) ?? (/\.(ya?ml|json)$/i.test(path) ? undefined : 'Procfile'),
    };
  });
  const unknown = files.find(({ kind }) => kind === undefined);
  if (unknown) throw new InputError(`${unknown.path} is not a Procfile, a compose file or an AsyncAPI file.`);
  const [asyncApi, ...moreApis] = files.filter(({ kind }) => kind === 'AsyncAPI file');
  const [file, ...more] = files.filter(({ kind }) => kind !== 'AsyncAPI file');
  if (more.length + moreApis.length > 0)
    throw new InputError('--from takes one Procfile or compose file, and one AsyncAPI file.');
  if (!file && inputs.command.length === 0) {
    const usual = usualFileIn('.');
    if (usual) return applicationOf({ ...inputs, from: [...inputs.from, usual.path] });
    throw new InputError(
      "Say how the application starts: --from a Procfile or a compose file, or --command 'NAME: COMMAND' for each program.",
    );
  }
  if ([inputs.drive, inputs.samples, asyncApi].filter(Boolean).length > 1)
    throw new InputError('Give only one source of traffic: --drive, --samples or an AsyncAPI file.');

  if (file?.kind === 'compose file' && inputs.env !== undefined)
    throw new InputError('A compose file names its own variables, so --env is not for it.');
  const folder = resolve(file ? dirname(file.path) : '.');
  const own = commandsIn(inputs.command, (number) => `--command number ${number}`);
  const draft =
    file?.kind === 'compose file'
      ? await systemFromCompose(file.path, folder)
      : await systemFromCommands(
          new Map([...(file ? readProcfile(file.path, file.source) : []), ...own]),
          folder,
          inputs,
        );
  const { system } = draft;
  const redirected = (command: string): string => redirectedCommand(command, (system.dependencies ??= {}));
  if (file?.kind === 'compose file')
    for (const [name, command] of own) system.components[name] = { command: redirected(command) };
  skip(inputs.skip, draft);
  if (inputs.setup !== undefined)
    system.setup = [system.setup ?? [], redirected(inputs.setup)].flat().map(String).join(' && ');
  const drive =
    inputs.drive === undefined ? undefined : 'drive' in system.components ? 'drive-command' : 'drive';
  if (drive) system.components[drive] = { command: redirected(inputs.drive ?? '') };

  const examples = asyncApi && samplesFromAsyncApi(asyncApi.path, asyncApi.source);
  const samples = examples
    ? { samples: examples, to: { exchange: '' } }
    : inputs.samples === undefined
      ? undefined
      : samplesFromFile(inputs.samples, inputs);
  return { draft, folder, drive, replay: samples && replayOf(samples) };
}
