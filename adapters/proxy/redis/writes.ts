// Which keys each command writes, with what, and how its reply shows whether anything changed.
import type { OperationKind } from '../../../schemas/call.js';
import type { Argument } from './command-scanner.js';
import type { Reply } from './reply-scanner.js';

export type Row = (readonly [column: string, value: Argument])[];

/** How many rows a successful reply says were changed. Undefined means all, and `unknown` that it does not say. */
export type Change = (reply: Reply) => number | undefined | 'unknown';

/** What a command does to one key. */
export interface Access {
  kind: OperationKind;
  key: Argument;
  /** The key itself is added to each row. */
  rows: Row[];
  change?: Change | undefined;
}

/** It gets the arguments that follow the name of the command. */
type Describe = (args: Argument[]) => Access[];
type Layout = (values: Argument[]) => Row[];

const count: Change = ({ type, text }) => (type === 'number' ? Math.max(0, Number(text)) : 'unknown');
const unlessZero: Change = (reply) => (count(reply) === 0 ? 0 : undefined);
const unlessNil: Change = ({ type, length }) =>
  type === 'nil' || (type === 'array' && length === 0) ? 0 : undefined;
const unsaid: Change = () => 'unknown';
/** For a reply that counts changes, when only "all" and perhaps "none" tell us about a given one. */
const ifAll =
  (total: number, otherwise: Change): Change =>
  (reply) =>
    count(reply) === total ? undefined : otherwise(reply);

function groupsOf(size: number, values: Argument[]): Argument[][] {
  return Array.from({ length: Math.ceil(values.length / size) }, (_, index) =>
    values.slice(index * size, (index + 1) * size),
  );
}

/** Names the values by their places. A value whose name is empty, such as a time to live, is left out. */
const named = (names: string[], values: Argument[]): Row =>
  names.flatMap((name, index) => (name && index < values.length ? [[name, values[index]] as const] : []));
const once =
  (...names: string[]): Layout =>
  (values) => [named(names, values)];
const rowEach =
  (...names: string[]): Layout =>
  (values) =>
    groupsOf(names.length, values).map((group) => named(names, group));
const oneRow =
  (...names: string[]): Layout =>
  (values) => [rowEach(...names)(values).flat()];
/** The value comes from another key or is serialized, so it never passes the proxy as text. */
const unseen: Layout = () => [[['value', undefined]]];

export const numbered = (name: string, values: Argument[]): Row =>
  values.map((value, index) => [`${name}${index + 1}`, value]);

const onKey =
  (kind: OperationKind, layout: Layout, change?: Change): Describe =>
  ([key, ...values]) => [{ kind, key, rows: layout(values), change }];

/** An option is a short word, so a long value is not worth putting in capitals. */
export const wordOf = (argument: Argument): string =>
  argument !== undefined && argument.length <= 32 ? argument.toUpperCase() : '';

function set([key, value, ...rest]: Argument[]): Access[] {
  const options = new Set(rest.map(wordOf));
  const isUnclear = rest.includes(undefined) || [...options].some((option) => option.startsWith('IF'));
  const change: Change = (reply) => {
    if (reply.type === 'status') return undefined;
    if (!options.has('GET') && !rest.includes(undefined)) return unlessNil(reply);
    // With GET, the reply is the old value, whether or not it was replaced.
    if (isUnclear) return 'unknown';
    return options.has(reply.type === 'nil' ? 'XX' : 'NX') ? 0 : undefined;
  };
  return [{ kind: 'upsert', key, rows: [[['value', value]]], change }];
}

const setMany =
  (change?: Change): Describe =>
  (args) =>
    groupsOf(2, args).map(([key, value]) => ({ kind: 'upsert', key, rows: [[['value', value]]], change }));

const addScored =
  (...names: string[]): Describe =>
  ([key, ...rest]) => {
    const options = new Set<string>();
    let at = 0;
    while (/^(NX|XX|GT|LT|CH|INCR)$/.test(wordOf(rest[at]))) options.add(wordOf(rest[at++]));
    const rows = rowEach(...names)(rest.slice(at));
    if (options.has('INCR')) return [{ kind: 'insert', key, rows, change: unlessNil }];
    const isConditional = ['NX', 'XX', 'GT', 'LT'].some((option) => options.has(option));
    // Without CH, the reply counts only new members, and says nothing of those whose score was replaced.
    const countsAll = options.has('CH') || options.has('NX');
    const [ifCounted, ifNot] = isConditional ? [count, ifAll(rows.length, unsaid)] : [unlessZero, undefined];
    return [{ kind: 'upsert', key, rows, change: countsAll ? ifCounted : ifNot }];
  };

function addToStream([key, ...rest]: Argument[]): Access[] {
  let at = 0;
  for (
    let option;
    /^(NOMKSTREAM|KEEPREF|DELREF|ACKED|MAXLEN|MINID|LIMIT)$/.test((option = wordOf(rest[at++])));
  )
    if (/^(MAXLEN|MINID|LIMIT)$/.test(option)) at += /^[=~]$/.test(wordOf(rest[at])) ? 2 : 1;
  // If this is not the id, it is an option that we don't know, which may make Redis drop a repeated entry.
  const kind = /^[\d*]/.test(rest[at - 1] ?? '') ? 'insert' : 'update';
  const pairs = groupsOf(2, rest.slice(at));
  const fields = pairs.flatMap((pair, index) => named([`field${index + 1}`, `value${index + 1}`], pair));
  return [{ kind, key, rows: [[['id', rest[at - 1]], ...fields]], change: unlessNil }];
}

const move =
  (kind: OperationKind, layout: Layout, change?: Change): Describe =>
  ([source, key, ...values]) => [
    { kind: 'delete', key: source, rows: layout === unseen ? [] : layout(values), change },
    { kind, key, rows: layout(values), change },
  ];

function removeKeys(keys: Argument[]): Access[] {
  const change = ifAll(keys.length, (reply) => unlessZero(reply) ?? 'unknown');
  return keys.map((key) => ({ kind: 'delete', key, rows: [], change }));
}

/** The reply starts with the key from which the element was taken. */
const popFirstOf = (keys: Argument[]): Access[] =>
  keys.map((key) => {
    const change: Change = ({ type, items: [first] }) => {
      if (type === 'nil') return 0;
      return first?.text === undefined ? 'unknown' : first.text === key ? undefined : 0;
    };
    return { kind: 'delete', key, rows: [], change };
  });

/** Splits arguments that start with the number of keys into the keys and the rest. */
export function countedKeys([stated, ...rest]: Argument[]): [Argument[], Argument[]] {
  const total = Math.max(0, Number(stated) || 0);
  return [rest.slice(0, total), rest.slice(total)];
}

/** A query that writes only if it has a STORE option, which can stand at `from` or later. */
const mayStore =
  (from: number): Describe =>
  (args) => {
    const at = args.findLastIndex(
      (each, index) => index >= from && index < args.length - 1 && /^STORE(DIST)?$/.test(wordOf(each)),
    );
    if (at < 0) return [{ kind: 'read', key: args[0], rows: [] }];
    return [{ kind: 'upsert', key: args[at + 1], rows: unseen([]), change: unlessZero }];
  };

const table: [names: string, describe: Describe][] = [
  ['SET', set],
  ['SETNX', onKey('upsert', once('value'), unlessZero)],
  ['GETSET', onKey('upsert', once('value'))],
  ['SETEX PSETEX SETRANGE LSET', onKey('upsert', once('', 'value'))],
  ['SETBIT', onKey('upsert', once('offset'))],
  ['MSET', setMany()],
  ['MSETNX', setMany(unlessZero)],
  ['HSET HMSET', onKey('upsert', oneRow('field', 'value'))],
  ['HSETNX', onKey('upsert', once('field', 'value'), unlessZero)],
  ['SADD', onKey('upsert', rowEach('member'), count)],
  ['PFADD', onKey('upsert', rowEach('member'), unlessZero)],
  ['ZADD', addScored('score', 'member')],
  ['GEOADD', addScored('', '', 'member')],

  ['RPUSH LPUSH', onKey('insert', rowEach('value'))],
  ['RPUSHX LPUSHX', onKey('insert', rowEach('value'), unlessZero)],
  ['LINSERT', onKey('insert', once('', '', 'value'), unlessZero)],
  ['APPEND', onKey('insert', once('value'))],
  ['INCR DECR INCRBY DECRBY INCRBYFLOAT', onKey('insert', once('increment'))],
  ['HINCRBY HINCRBYFLOAT', onKey('insert', once('field', 'increment'))],
  ['ZINCRBY', onKey('insert', once('increment', 'member'))],
  ['XADD', addToStream],
  ['BITFIELD', onKey('update', oneRow('value'))],

  ['DEL UNLINK', removeKeys],
  ['FLUSHDB FLUSHALL', () => [{ kind: 'delete', key: '', rows: [] }]],
  ['GETDEL LPOP RPOP SPOP ZPOPMIN ZPOPMAX', onKey('delete', once(), unlessNil)],
  ['BLPOP BRPOP BZPOPMIN BZPOPMAX', (args) => popFirstOf(args.slice(0, -1))],
  ['LMPOP ZMPOP', (args) => popFirstOf(countedKeys(args)[0])],
  ['BLMPOP BZMPOP', (args) => popFirstOf(countedKeys(args.slice(1))[0])],
  ['HDEL', onKey('delete', rowEach('field'), count)],
  ['SREM ZREM', onKey('delete', rowEach('member'), count)],
  ['XDEL', onKey('delete', rowEach('id'), count)],
  ['LREM', onKey('delete', once('', 'value'), unlessZero)],
  ['LTRIM', onKey('delete', once())],
  ['XTRIM ZREMRANGEBYLEX ZREMRANGEBYRANK ZREMRANGEBYSCORE', onKey('delete', once(), unlessZero)],

  ['LMOVE BLMOVE RPOPLPUSH BRPOPLPUSH', move('insert', unseen, unlessNil)],
  ['SMOVE', move('upsert', once('member'), unlessZero)],
  ['RENAME RENAMENX', move('upsert', unseen, unlessZero)],
  ['COPY', (args) => onKey('upsert', unseen, unlessZero)(args.slice(1))],
  ['BITOP', (args) => onKey('upsert', unseen, unlessZero)(args.slice(1))],
  ['RESTORE PFMERGE SDIFFSTORE SINTERSTORE SUNIONSTORE GEOSEARCHSTORE', onKey('upsert', unseen, unlessZero)],
  ['ZDIFFSTORE ZINTERSTORE ZUNIONSTORE ZRANGESTORE', onKey('upsert', unseen, unlessZero)],
  ['SORT', mayStore(1)],
  ['GEORADIUS', mayStore(5)],
  ['GEORADIUSBYMEMBER', mayStore(4)],
];

export const writes: ReadonlyMap<string, Describe> = new Map(
  table.flatMap(([names, describe]) => names.split(' ').map((name) => [name, describe] as const)),
);
