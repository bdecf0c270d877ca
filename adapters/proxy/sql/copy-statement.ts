import { actionsOfQuery } from './query.js';
import type { Action, CopyFormat, Statement } from './statement.js';
import type { Syntax } from './syntax.js';

const optionNames = new Set([
  'format',
  'delimiter',
  'delimiters',
  'null',
  'quote',
  'escape',
  'header',
  'encoding',
  'on_error',
]);

/** Reads the options in brackets and in their older form alike, such as `(FORMAT csv)` and `CSV DELIMITER AS ';'`. */
function optionsIn(syntax: Syntax, from: number, to: number): Map<string, string> {
  const options = new Map<string, string>();
  for (let at = from; at < to; at++) {
    const key = syntax.key(at);
    if (key === 'csv' || key === 'binary') options.set('format', key);
    // FORCE QUOTE and FORCE NOT NULL name columns, as does an option with a bracket.
    if (key.startsWith('force_')) at = syntax.after(at + 1) - 1;
    if (!optionNames.has(key) || ['force', 'not'].includes(syntax.key(at - 1))) continue;
    const value = at + 1 < to ? syntax.tokens[syntax.skip(at + 1, 'as')] : undefined;
    options.set(key === 'delimiters' ? 'delimiter' : key, value?.text ?? '');
  }
  return options;
}

function formatOf(options: Map<string, string>, columns: readonly string[]): CopyFormat {
  const stated = options.get('format');
  const format = stated === 'csv' || stated === 'binary' ? stated : 'text';
  const quote = options.get('quote') ?? '"';
  return {
    format,
    columns,
    delimiter: options.get('delimiter') ?? (format === 'csv' ? ',' : '\t'),
    nullText: options.get('null') ?? (format === 'csv' ? '' : '\\N'),
    quote,
    escape: options.get('escape') ?? quote,
    hasHeader: !/^(false|off|0)$/i.test(options.get('header') ?? 'false'),
  };
}

export function readCopy(syntax: Syntax): Pick<Statement, 'actions' | 'copyIn'> {
  if (syntax.key(1) === '(') return { actions: actionsOfQuery(syntax, syntax.inside(1), false) };
  const { name: target, end } = syntax.qualifiedName(syntax.skip(1, 'binary'));
  const direction = syntax.find([end, syntax.tokens.length], 'from', 'to');
  if (syntax.key(direction) === 'to') return { actions: [{ kind: 'read', verb: 'COPY', target, slots: [] }] };
  const action: Action = { kind: 'insert', verb: 'COPY', target, slots: [], rows: 0, count: 'own' };
  // The rows of a file or a program never pass the proxy. The server takes STDOUT here to mean STDIN.
  if (!['stdin', 'stdout'].includes(syntax.key(direction + 1)))
    return { actions: [{ ...action, isPartlyUnread: true }] };
  const where = syntax.find([direction, syntax.tokens.length], 'where');
  const options = optionsIn(syntax, direction + 2, where);
  if (syntax.key(1) === 'binary') options.set('format', 'binary');
  const isUnconditional = where === syntax.tokens.length && !options.has('on_error');
  const isPartlyUnread = !/^(utf-?8|unicode)$/i.test(options.get('encoding') ?? 'utf8');
  return {
    actions: [{ ...action, isUnconditional, isPartlyUnread }],
    copyIn: formatOf(options, syntax.names(end) ?? []),
  };
}
