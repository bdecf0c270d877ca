import type { z } from 'zod';
import { expressionProblem, type Variables } from '../expressions/expression.js';
import { parseAddress } from '../addresses.js';
import { quoted } from '../text.js';
import { notARate, parseDuration, parseRate } from '../units.js';
import { addProblem, text } from './yaml-fields.js';

/** A field in a user's file such as `2s`. It is parsed to milliseconds. */
export const duration = text.transform(
  (value, context) =>
    parseDuration(value) ??
    addProblem(
      context,
      `${quoted(value)} is not a duration. Write it like 500ms, 2s or 1.5min, of at most 24 days.`,
    ),
);

/** A field such as `200/s`. It is parsed to events per second. */
export const rate = text.transform(
  (value, context) => parseRate(value) ?? addProblem(context, notARate(value)),
);

export const address = text.transform(
  (value, context) =>
    parseAddress(value) ??
    addProblem(context, `${quoted(value)} is not an address. Write it like 5673 or 0.0.0.0:5673.`),
);

/** A field that holds a CEL expression over these variables. It is checked, and kept as text. */
export const expression = (variables: Variables, type?: 'bool'): z.ZodType<string> =>
  text.transform((source, context) => {
    const problem = expressionProblem(source, variables, type);
    return problem === undefined ? source : addProblem(context, problem);
  });
