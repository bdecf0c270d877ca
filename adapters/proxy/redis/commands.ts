// Turns a command into operations.
import type { Field, Link, Operation } from '../dependency/protocol.js';
import type { Argument } from './command-scanner.js';
import { type Access, type Change, countedKeys, numbered, type Row, wordOf, writes } from './writes.js';

export interface Command {
  /** In capitals. It may be the user's data, so it is never recorded. */
  name: string;
  /** The second word, in capitals, as in CLUSTER SLOTS. */
  subcommand: string;
  argumentCount: number;
  operations: Operation[];
  /** How to read the reply for the operation at the same index. */
  changes: (Change | undefined)[];
  isWrite: boolean;
  /** Outside a transaction, it may wait for another client. */
  mayBlock: boolean;
}

/** A script's arguments are searched once for each of its keys, so their size alone does not bound the work. */
const maxCharactersSearched = 32 * 2 ** 20;
/** What a field costs besides its text. */
const charactersPerField = 32;

const namesIn = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

export const scripts = namesIn('EVAL EVALSHA FCALL');
const readOnlyScripts = namesIn('EVAL_RO EVALSHA_RO FCALL_RO');

/** Setting an expiry, publishing, and the bookkeeping of consumer groups store nothing under a key, so they are here. */
const readsOfFirstKey = namesIn(`
  BITCOUNT BITFIELD_RO BITPOS DUMP EXPIRETIME GEODIST GEOHASH GEOPOS GEORADIUSBYMEMBER_RO GEORADIUS_RO GEOSEARCH GET
  GETBIT GETRANGE HEXISTS HGET HGETALL HKEYS HLEN HMGET HRANDFIELD HSCAN HSTRLEN HVALS LCS LINDEX LLEN LPOS LRANGE
  PEXPIRETIME PTTL SCARD SISMEMBER SMEMBERS SMISMEMBER SORT_RO SRANDMEMBER SSCAN STRLEN SUBSTR TTL TYPE XLEN XPENDING
  XRANGE XREVRANGE ZCARD ZCOUNT ZLEXCOUNT ZMSCORE ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE
  ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE HTTL HPTTL HEXPIRETIME HPEXPIRETIME
  EXPIRE EXPIREAT PEXPIRE PEXPIREAT PERSIST GETEX HEXPIRE HEXPIREAT HPEXPIRE HPEXPIREAT HPERSIST HGETEX
  PUBLISH SPUBLISH XACK XAUTOCLAIM XCLAIM XSETID`);
const readsOfEachKey = namesIn('EXISTS MGET PFCOUNT SDIFF SINTER SUNION TOUCH');
const readsOfCountedKeys = namesIn('SINTERCARD ZDIFF ZINTER ZINTERCARD ZUNION');
const readsOfStreams = namesIn('XREAD XREADGROUP');
const readsOfNoKey = namesIn('DBSIZE KEYS RANDOMKEY SCAN');

/** These are about the connection or the server. They make no operation, so a password is never looked at. */
const housekeeping = namesIn(`
  ACL ASKING AUTH BGREWRITEAOF BGSAVE CLIENT CLUSTER COMMAND CONFIG DEBUG DISCARD ECHO EXEC FAILOVER FUNCTION HELLO INFO
  LASTSAVE LATENCY LOLWUT MEMORY MODULE MONITOR MULTI OBJECT PING PSUBSCRIBE PSYNC PUBSUB PUNSUBSCRIBE QUIT READONLY
  READWRITE REPLCONF REPLICAOF RESET ROLE SAVE SCRIPT SELECT SENTINEL SHUTDOWN SLAVEOF SLOWLOG SSUBSCRIBE SUBSCRIBE
  SUNSUBSCRIBE SYNC TIME UNSUBSCRIBE UNWATCH WAIT WAITAOF WATCH XGROUP XINFO`);

const blocking = namesIn(
  'BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN WAIT WAITAOF XREAD XREADGROUP',
);

const reading = (keys: Argument[]): Access[] => keys.map((key) => ({ kind: 'read', key, rows: [] }));

/** A script may put any of its keys and arguments into any key, so each key's row has them all. */
function running(args: Argument[]): Access[] {
  const [keys, values] = countedKeys(args.slice(1));
  const rows = [[...(keys.length > 1 ? numbered('key', keys) : []), ...numbered('arg', values)]];
  return (keys.length > 0 ? keys : ['']).map((key) => ({ kind: 'function', key, rows }));
}

/** Undefined for a command that we don't know. */
function accessesOf(name: string, args: Argument[]): Access[] | undefined {
  const write = writes.get(name);
  if (write) return args.length > 0 ? write(args) : write(['']);
  if (housekeeping.has(name)) return [];
  if (readsOfFirstKey.has(name))
    return [{ kind: 'read', key: args[0], rows: [args.slice(1).map((value) => ['value', value])] }];
  if (scripts.has(name)) return running(args);
  if (readsOfEachKey.has(name)) return reading(args);
  if (readsOfCountedKeys.has(name)) return reading(countedKeys(args)[0]);
  if (readOnlyScripts.has(name)) return reading(countedKeys(args.slice(1))[0]);
  if (readsOfNoKey.has(name)) return reading(['']);
  if (!readsOfStreams.has(name)) return undefined;
  const keysAndIds = args.slice(args.findIndex((each) => wordOf(each) === 'STREAMS') + 1);
  return reading(keysAndIds.slice(0, keysAndIds.length / 2));
}

/** Returns how many characters may still be searched. */
function addRows(operation: Operation, { key, rows }: Access, allowance: number): number {
  const keyField: Row = key === '' ? [] : [['key', key]];
  let left = allowance;
  for (const row of rows.length > 0 ? rows : [[]]) {
    const fields: Field[] = [];
    for (const [column, value] of left > 0 ? [...keyField, ...row] : keyField) {
      if (value === undefined) operation.isPartlyUnread = true;
      else fields.push([column, value]);
      left -= charactersPerField + (value?.length ?? 0);
    }
    operation.addRow(fields);
    if (left > 0) continue;
    operation.isPartlyUnread = true;
    break;
  }
  return left;
}

export function commandOf([first, ...args]: Argument[], link: Pick<Link, 'operation'>): Command {
  const name = wordOf(first);
  const known = first === undefined ? undefined : first === '' ? [] : accessesOf(name, args);
  const accesses = known ?? [{ kind: 'function', key: '', rows: [numbered('arg', args)] }];
  const verb = known ? name : 'OTHER';
  const shape = scripts.has(name) ? `${verb} ${args[0] ?? ''}` : name;
  let allowance = maxCharactersSearched;
  const operations = accesses.map((access) => {
    const operation = link.operation({ kind: access.kind, verb, target: access.key ?? '', shape });
    allowance = addRows(operation, access, allowance);
    return operation;
  });
  return {
    name,
    subcommand: wordOf(args[0]),
    argumentCount: args.length,
    operations,
    changes: accesses.map(({ change }) => change),
    isWrite: accesses.some(({ kind }) => kind !== 'read'),
    mayBlock: blocking.has(name),
  };
}
