import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { InputError } from '../../../../base/errors.js';
import type { Mask } from '../../processes/capped-log.js';
import { endOfLog } from '../../processes/log-file.js';
import { describeExit, type Supervisor } from '../../processes/supervisor.js';
import { type Engine, hasImage } from '../engine/engine.js';
import { type ComposeCli, composeSpec, writeCompose } from '../file/compose-cli.js';
import type { ComposeModel, Service } from '../file/compose-model.js';

export interface ImageSource {
  cli: ComposeCli;
  engine: Engine;
  model: ComposeModel;
  masks: readonly Mask[];
  supervisor: Supervisor;
  signal: AbortSignal;
  say: (line: string) => void;
}

const timeoutMs = 3_600_000;

/** A name of our own, so that a build never moves a tag that the user's containers start from. */
function imageBuiltBy({ build, platform }: Service): string {
  const digest = createHash('sha256')
    .update(JSON.stringify([build, platform]))
    .digest('hex');
  return `eventsim-build:${digest.slice(0, 16)}`;
}

async function runCompose(
  source: ImageSource,
  verb: 'build' | 'pull',
  services: object,
  names: string[],
): Promise<void> {
  const { cli, engine, model, supervisor, signal } = source;
  const folder = supervisor.temporaryFolder();
  const file = join(folder, 'compose.json');
  writeCompose(file, { name: 'eventsim', services, secrets: model.secrets });
  const spec = composeSpec(cli, engine.host, file, [verb, ...names], source.masks);
  const exit = await supervisor.run(spec, timeoutMs, signal);
  if (exit?.code !== 0)
    throw new InputError(
      `The ${verb} of ${names.join(', ')} failed: compose ${describeExit(exit)}. ${endOfLog(spec.log)}`,
    );
}

/** Builds and pulls what the services need. Returns them, each with the image that it is to run. */
export async function provideImages(
  source: ImageSource,
  services: Map<string, Service>,
  standInImage: string,
): Promise<Map<string, Service>> {
  const { engine, model, say } = source;
  const buildable = Object.entries(model.services).filter(([, { build }]) => build);
  const builders = new Map<string, string>();
  const ready = new Map(
    [...services].map(([name, service]): [string, Service] => {
      // Several services often run the image that one of them builds.
      const [builder, built] = service.build
        ? [name, service]
        : (buildable.find(([, { image }]) => image === service.image) ?? []);
      if (builder === undefined || built === undefined) return [name, service];
      builders.set(imageBuiltBy(built), builder);
      return [name, { ...service, image: imageBuiltBy(built) }];
    }),
  );

  const wanted: [string, Pick<Service, 'image' | 'platform'>][] = [
    ...ready,
    ['eventsim-stand-in', { image: standInImage }],
  ];
  const missing = [];
  for (const [name, { image = '', platform }] of wanted)
    if (!builders.has(image) && !(await hasImage(engine, image)))
      missing.push([name, { image, platform }] as const);
  if (missing.length > 0) {
    say(`Pulling ${[...new Set(missing.map(([, { image }]) => image))].join(', ')}`);
    await runCompose(
      source,
      'pull',
      Object.fromEntries(missing),
      missing.map(([name]) => name),
    );
  }
  if (builders.size > 0) {
    say(`Building ${[...builders.values()].join(', ')}`);
    const builds = buildable.map(([name, service]): [string, object] => [
      name,
      {
        image: imageBuiltBy(service),
        platform: service.platform,
        build: { ...service.build, tags: undefined, cache_to: undefined },
      },
    ]);
    await runCompose(source, 'build', Object.fromEntries(builds), [...builders.values()]);
  }
  return ready;
}
