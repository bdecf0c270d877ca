import { type Fields, MalformedEvent } from '../event.js';

export const graphiteFields = ['name', 'value', 'time', 'tags'];

const decimal = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/** The names that a template such as `netdata.{host}.{metric*}` takes from a path. */
export const namesInTemplate = (template: string): string[] =>
  [...template.matchAll(/\{(\w+)\*?\}/g)].map(([, name = '']) => name);

export const isTemplate = (template: string): boolean =>
  /^((\{[a-z_]\w*\}|[^.{}]+)\.)*(\{[a-z_]\w*\*?\}|[^.{}]+)$/i.test(template);

function fieldsInPath(template: readonly string[], name: string): Fields | undefined {
  const parts = name.split('.');
  const fields: Fields = {};
  for (const [index, token] of template.entries()) {
    const part = parts[index];
    if (part === undefined || (!token.startsWith('{') && token !== '*' && token !== part)) return undefined;
    if (token.endsWith('*}')) return { ...fields, [token.slice(1, -2)]: parts.slice(index).join('.') };
    if (token.startsWith('{')) fields[token.slice(1, -1)] = part;
  }
  return parts.length === template.length ? fields : undefined;
}

/**
 * Creates a parser for Graphite lines such as `path;tag=value 1.5 1525950748`. The first template that matches the
 * path adds its named parts as fields.
 */
export function graphiteReader(templates: readonly string[]): (line: string) => Fields {
  const split = templates.map((template) => template.split('.'));
  return (line) => {
    const [series = '', value = '', time = '', more] = line.trim().split(/\s+/);
    if (time === '' || more !== undefined)
      throw new MalformedEvent('a Graphite line is a path, a value and a time');
    if (!decimal.test(value) || !Number.isFinite(Number(value)))
      throw new MalformedEvent('its value is not a finite number');
    if (!decimal.test(time)) throw new MalformedEvent('its time is not a number');
    const [name = '', ...stated] = series.split(';');
    // As Telegraf does, we drop a tag that Graphite forbids, and keep the line.
    const tags = Object.fromEntries(
      stated.flatMap((tag) =>
        /^[^!^=]+=[^~]/.test(tag)
          ? [[tag.slice(0, tag.indexOf('=')), tag.slice(tag.indexOf('=') + 1)] as const]
          : [],
      ),
    );
    let fields;
    for (const template of split) fields ??= fieldsInPath(template, name);
    // In Graphite, a time of -1 means now.
    return {
      ...fields,
      name,
      value: Number(value),
      time: time === '-1' ? undefined : Math.round(Number(time) * 1000),
      tags,
    };
  };
}
