import type { z } from 'zod';

const kinds: Partial<Record<string, string>> = {
  int: 'a whole number',
  number: 'a number',
  string: 'text',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping of keys to values',
  record: 'a mapping of keys to values',
};

function boundInWords(origin: string, relation: string, bound: number | bigint): string {
  if (origin === 'array') return `It must have ${relation} ${bound} ${bound === 1 ? 'entry' : 'entries'}.`;
  if (origin === 'string')
    return `It must have ${relation} ${bound} ${bound === 1 ? 'character' : 'characters'}.`;
  return `It must be ${relation} ${bound}.`;
}

function inWords(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'too_small')
    return boundInWords(issue.origin, issue.inclusive === false ? 'more than' : 'at least', issue.minimum);
  if (issue.code === 'too_big')
    return boundInWords(issue.origin, issue.inclusive === false ? 'less than' : 'at most', issue.maximum);
  const kind = issue.code === 'invalid_type' ? kinds[issue.expected] : undefined;
  return kind && `It must be ${kind}.`;
}

/** The options with which a user's input is parsed. They replace zod's own messages, unless a schema has its own. */
export const plainIssues = { reportInput: true, error: inWords };
