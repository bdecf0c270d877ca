import { z } from 'zod';
import { templateProblem } from './template.js';
import { duration, rate } from '../../base/files/value-fields.js';
import { messageKey } from '../../base/messages/message-fields.js';
import { isTableFile } from '../../base/files/text-file.js';
import { listOf, mapping, oneOf, addProblem, text } from '../../base/files/yaml-fields.js';

export const maxEvents = 2_000_000;

const templated = <Schema extends z.ZodType>(schema: Schema, canReadBody: boolean): Schema =>
  schema.superRefine((value, context) => {
    const problem = templateProblem(value, canReadBody);
    if (problem) addProblem(context, problem.message, problem.path);
  });

const property = text.optional();

const properties = mapping({
  headers: z.record(z.string(), z.unknown()).optional(),
  persistent: z.boolean().optional(),
  deliveryMode: z.literal([1, 2]).optional(),
  priority: property,
  timestamp: property,
  expiration: property,
  contentType: property,
  contentEncoding: property,
  correlationId: property,
  messageId: property,
  replyTo: property,
  type: property,
  appId: property,
  userId: property,
});

const destination = mapping({
  queue: text.optional(),
  exchange: text.optional(),
  routingKey: text.optional(),
  http: text.optional(),
}).superRefine(({ queue, exchange, routingKey, http }, context) => {
  if ([queue, exchange, http].filter((given) => given !== undefined).length !== 1)
    addProblem(context, 'Give one of queue, exchange and http.');
  else if (exchange === undefined && routingKey !== undefined)
    addProblem(context, 'Only an exchange takes a routingKey.');
  else if (http !== undefined && !/^https?:\/\//.test(http))
    addProblem(context, 'Expected an http:// or https:// address.', ['http']);
});

const retry = mapping({ times: z.int().min(1).max(1000).default(3), after: duration.default(1000) });

export type Retry = z.output<typeof retry>;

export const workloadSection = mapping({
  file: text.optional(),
  decimal: oneOf('point', 'comma').optional(),
  columns: z.record(z.string(), oneOf('text', 'number')).optional(),
  schemaId: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .optional(),
  template: templated(z.unknown(), false).optional(),
  samples: text.optional(),
  fresh: listOf(text).optional(),
  count: z.int().min(0).max(maxEvents).optional(),
  to: templated(destination, true),
  rate: rate.default(100),
  oneAtATime: z.boolean().optional(),
  retry: retry.optional(),
  key: messageKey.optional(),
  properties: templated(properties, true).default({}),
}).superRefine(({ file, template, samples, fresh, count, columns, schemaId, to }, context) => {
  if ([file, template, samples].filter((given) => given !== undefined).length !== 1)
    addProblem(context, 'Give one of file, template and samples.');
  else if (template !== undefined && count === undefined) addProblem(context, 'A template needs a count.');
  if (fresh && samples === undefined) addProblem(context, 'Only samples have fresh values.', ['fresh']);
  if (columns && !isTableFile(file ?? '')) addProblem(context, 'Only a CSV file has columns.', ['columns']);
  if (schemaId !== undefined && to.http !== undefined)
    addProblem(context, 'Only a message has a schemaId.', ['schemaId']);
});

export type WorkloadSpec = z.output<typeof workloadSection>;
