import { stringify } from 'lossless-json';
import { compile, expressionProblem } from '../../base/expressions/expression.js';

const bodyTemplateTypes = { n: 'int' } as const;
const propertyTemplateTypes = { n: 'int', body: 'dyn' } as const;
const placeholder = /\$\{([^{}]*)\}/g;

/** `n` counts events from 1. Only the templates of properties and routes can read `body`. */
export type Template = (variables: object) => unknown;

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;

export function templateProblem(
  value: unknown,
  canReadBody: boolean,
): { path: string[]; message: string } | undefined {
  if (isMapping(value)) {
    for (const [key, item] of Object.entries(value)) {
      const problem = templateProblem(item, canReadBody);
      if (problem) return { ...problem, path: [key, ...problem.path] };
    }
  }
  for (const [, source = ''] of typeof value === 'string' ? value.matchAll(placeholder) : []) {
    const message = expressionProblem(source, canReadBody ? propertyTemplateTypes : bodyTemplateTypes);
    if (message) return { path: [], message };
  }
  return undefined;
}

/** The expressions in any string of a value. */
export const placeholdersIn = (value: unknown): string[] =>
  isMapping(value)
    ? Object.values(value).flatMap(placeholdersIn)
    : [...(typeof value === 'string' ? value.matchAll(placeholder) : [])].map(([, source = '']) => source);

export const placeholderTextOf = (value: unknown): string =>
  typeof value === 'string' ? value : (stringify(value) ?? '');

/** Fills each `${…}` in any string of a value. A string that is one placeholder takes on its result's type. */
export function compileTemplate(value: unknown): Template {
  if (Array.isArray(value)) {
    const items = value.map(compileTemplate);
    return (variables) => items.map((item) => item(variables));
  }
  if (isMapping(value)) {
    const fields = Object.entries(value).map(([key, item]) => [key, compileTemplate(item)] as const);
    return (variables) => Object.fromEntries(fields.map(([key, item]) => [key, item(variables)]));
  }
  if (typeof value !== 'string') return () => value;
  // Splitting on a pattern with a group leaves the expressions at the odd places.
  const parts = value
    .split(placeholder)
    .flatMap((part, index): Template[] =>
      index % 2 ? [compile(part, propertyTemplateTypes)] : part ? [() => part] : [],
    );
  const [only] = parts;
  return only && parts.length === 1
    ? only
    : (variables) => parts.map((part) => placeholderTextOf(part(variables))).join('');
}
