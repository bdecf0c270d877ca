import { uniqueNames } from '../schemas/model/names.js';

const lineLength = 100;

const reserved = new Set(
  `abstract any arguments as asserts await bigint boolean break case catch class const continue debugger declare default
  delete do else enum eval export extends false finally for function if implements import in infer instanceof interface
  intrinsic keyof let never new null number object package private protected public readonly return static string super
  switch symbol this throw true try type typeof undefined unique unknown var void while with yield
  Classes Client ClientOptions Contained Fields Id ModelElement Omit Partial Pick Uint8Array`.split(/\s+/),
);

const isIdentifier = (name: string): boolean => /^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(name);

function identifier(name: string): string {
  const joined = name.replace(/[^\p{ID_Continue}$]+(\p{ID_Continue}?)/gu, (_, next: string) =>
    next.toUpperCase(),
  );
  const own = isIdentifier(joined) ? joined : `_${joined}`;
  return reserved.has(own) ? `${own}_` : own;
}

export const identifiersFor = (names: readonly string[]): ((name: string) => string) =>
  uniqueNames(names, identifier);

/** A JavaScript string literal in single quotes. */
export const quote = (text: string): string =>
  `'${JSON.stringify(text)
    .slice(1, -1)
    .replace(/\\(.)|'/g, (all, char) => (char === '"' ? '"' : char ? all : "\\'"))}'`;

/** A name as the key of an object literal. `__proto__` goes in brackets, or it would set the object's prototype. */
export const key = (name: string): string =>
  name === '__proto__' ? `['${name}']` : isIdentifier(name) ? name : quote(name);

export const indent = (text: string): string => text.replace(/^(?=.)/gm, '  ');

/** Joins items between two brackets: on one line if they fit in `room`, and otherwise on a line each. */
export function enclose(
  open: string,
  items: readonly string[],
  close: string,
  room = lineLength - 10,
): string {
  const space = open === '{' && items.length > 0 ? ' ' : '';
  const line = `${open}${space}${items.join(', ')}${space}${close}`;
  return line.length <= room && !line.includes('\n')
    ? line
    : `${open}\n${indent(items.join(',\n'))},\n${close}`;
}

export function literal(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return enclose('[', value.map(literal), ']');
  return enclose(
    '{',
    Object.entries(value).map(([name, item]) => `${key(name)}: ${literal(item)}`),
    '}',
  );
}

/** Text as a doc comment that ends with a line break. Empty text gives an empty string. */
export function comment(text: string | undefined): string {
  const lines = text
    ?.replaceAll('*/', '*\\/')
    .trim()
    .split(/\r\n|[\n\r\u2028\u2029]/);
  if (!lines?.[0]) return '';
  return lines.length === 1
    ? `/** ${lines[0]} */\n`
    : `/**\n${lines.map((line) => ` * ${line}`.trimEnd()).join('\n')}\n */\n`;
}
