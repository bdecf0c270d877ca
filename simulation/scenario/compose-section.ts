import { z } from 'zod';
import { duration } from '../../base/files/value-fields.js';
import { listOf, mapping, name, text } from '../../base/files/yaml-fields.js';

export const port = z.int().min(1).max(65_535);

export const composeSection = mapping({
  file: listOf(text).refine((files) => files.length > 0, 'Name at least one file.'),
  broker: name.optional(),
  start: listOf(name).default([]),
  ports: listOf(port).optional(),
  readyWithin: duration.default(120_000),
  standInImage: text.optional(),
});

export type ComposeSpec = z.output<typeof composeSection>;
