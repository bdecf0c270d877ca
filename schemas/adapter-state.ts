// What an adapter itself knows of a component's consumers. A released Avro record can't get another field, so this travels
// in the `state` of a heartbeat, under a key of its own. A Tool that does not know the key takes it for the program's.

export interface AdapterState {
  /** How many consumers the component has now, on each queue that it has ever read. */
  consumers: Map<string, number>;
  /** A connection with an auto-ack consumer shows no sign that the program reads it. */
  isStalled: boolean;
}

const key = '@adapter';

const isTable = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Any client can send a heartbeat, so a state that is not valid counts as having no such key. */
function tableWithKey(state: string): Record<string, unknown> | undefined {
  if (!state.includes(`"${key}"`)) return undefined;
  try {
    const table: unknown = JSON.parse(state);
    return isTable(table) ? table : undefined;
  } catch {
    return undefined;
  }
}

/** `state` is the program's own, as JSON. It stays as it is if it is not an object, or the component reads no queue. */
export function withAdapterState(state: string, { consumers, isStalled }: AdapterState): string {
  if (consumers.size === 0 || !state.startsWith('{')) return state;
  const own = JSON.stringify({
    consumers: Object.fromEntries(consumers),
    ...(isStalled && { stalled: true }),
  });
  return `${state.slice(0, -1)}${state === '{}' ? '' : ','}"${key}":${own}}`;
}

/** Undefined if the adapter does not send it. */
export function adapterStateIn(state: string): AdapterState | undefined {
  const own = tableWithKey(state)?.[key];
  if (!isTable(own) || !isTable(own.consumers)) return undefined;
  const counts = Object.entries(own.consumers).filter(
    (entry): entry is [string, number] => Number.isSafeInteger(entry[1]) && Number(entry[1]) >= 0,
  );
  return { consumers: new Map(counts), isStalled: own.stalled === true };
}

export function withoutAdapterState(state: string): string {
  const table = tableWithKey(state);
  return table ? JSON.stringify({ ...table, [key]: undefined }) : state;
}
