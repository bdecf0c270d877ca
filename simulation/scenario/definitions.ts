import { resolve } from 'node:path';
import { z } from 'zod';
import { InputError, messageOf } from '../../base/errors.js';
import { readTextFile } from '../../base/files/text-file.js';
import { withoutLogins } from './link-uris.js';

const table = z.record(z.string(), z.unknown()).default({});
const common = { vhost: z.string().default('/'), arguments: table };
const declared = {
  ...common,
  name: z.string(),
  durable: z.boolean().default(true),
  auto_delete: z.boolean().default(false),
};

export const policies = z
  .array(
    z.object({
      vhost: common.vhost,
      name: z.string(),
      pattern: z.string(),
      'apply-to': z.string().default('all'),
      priority: z.number().default(0),
      definition: table,
    }),
  )
  .default([]);

/** The URIs of a shovel or a federation upstream hold passwords, which go no further than this. */
const parameter = z.object({
  component: z.string(),
  name: z.string(),
  value: z.preprocess((value) => withoutLogins(value), table).catch({}),
});

export const definitionsFile = z.object({
  exchanges: z
    .array(z.object({ ...declared, type: z.string(), internal: z.boolean().default(false) }))
    .default([]),
  queues: z.array(z.object({ ...declared, type: z.string().optional() })).default([]),
  bindings: z
    .array(
      z.object({
        ...common,
        source: z.string(),
        destination: z.string(),
        destination_type: z.enum(['queue', 'exchange']),
        routing_key: z.string().default(''),
      }),
    )
    .default([]),
  policies,
  parameters: z.array(parameter).default([]),
});

export type Definitions = z.output<typeof definitionsFile>;

/** What RabbitMQ's `export_definitions` writes. Users and permissions are left out: a run has its own account. */
export function definitionsIn(text: string, path: string): Definitions {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    // The message of a syntax error quotes the file, which holds password hashes.
    throw new InputError(`${path} is not JSON${/ at position \d+/.exec(messageOf(error))?.[0] ?? ''}.`);
  }
  const result = definitionsFile.safeParse(value);
  if (!result.success)
    throw new InputError(`${path} is not a RabbitMQ definitions file:\n${z.prettifyError(result.error)}`);
  const { parameters: _, ...declarations } = result.data;
  const vhosts = new Set(Object.values(declarations).flatMap((items) => items.map(({ vhost }) => vhost)));
  if (vhosts.size > 1)
    throw new InputError(
      `${path} spans the vhosts ${[...vhosts].join(', ')}, and a run has one. Export just one.`,
    );
  return result.data;
}

/** `system.definitions` is the name of a file, or the policies themselves. */
export function definitionsOf(stated: string | Pick<Definitions, 'policies'>, folder: string): Definitions {
  if (typeof stated !== 'string') return definitionsFile.parse(stated);
  const path = resolve(folder, stated);
  return definitionsIn(readTextFile(path), path);
}
