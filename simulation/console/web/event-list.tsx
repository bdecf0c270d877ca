import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { type EventList, type EventState, eventStates, type TraceView } from '../../render/views.js';
import type { Loaded } from './api.js';
import { saveAsCsv, saveAsJson } from './downloads.js';
import { formatCount, place } from './format.js';
import { Await, Badge, Card, DataTable, Empty } from './parts.js';
import { linkWith } from './place.js';

/** Where a page gets the events of a run from: the console, or the file that it is in. */
export interface EventSource {
  list(): Promise<EventList>;
  /** Resolves with a sentence if there is no trace to draw. */
  trace(key: string): Promise<TraceView | string>;
  /** Says what this source can't answer. */
  remark?: string | undefined;
}

interface Props {
  loaded: Loaded<EventList>;
  /** The name under which the address holds the key of the open trace. */
  traceName: string;
  /** What to say if no event is listed. */
  none: string;
  /** Where the events are that the list leaves out. */
  rest: string;
  remark?: string | undefined;
}

const rowsAtATime = 100;

export function TraceLink({ traceName, lifecycle }: { traceName: string; lifecycle: string }): VNode {
  const href = linkWith({ [traceName]: lifecycle });
  // In a frame that was given its page as text, the browser would resolve the link against the outer page.
  function open(event: MouseEvent): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    location.hash = href;
  }
  return (
    <a class="key" href={href} onClick={open}>
      {lifecycle}
    </a>
  );
}

function LookUp({ traceName }: Pick<Props, 'traceName'>): VNode {
  const [key, setKey] = useState('');
  // This is no form, since a report in a sandboxed frame may not submit one.
  function open(): void {
    if (key !== '') location.hash = linkWith({ [traceName]: key });
  }
  return (
    <span class="tools">
      <input
        type="search"
        placeholder="Any event's key"
        aria-label="Look up a key"
        onInput={(event) => setKey(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== 'Enter') return;
          event.preventDefault();
          open();
        }}
      />
      <button onClick={open}>Look up</button>
    </span>
  );
}

function Rows({ list: { events, leftOut }, traceName, none, rest }: Props & { list: EventList }): VNode {
  const [state, setState] = useState<EventState | ''>('');
  const [sought, setSought] = useState('');
  const [shown, setShown] = useState(rowsAtATime);
  const counts = useMemo(
    () =>
      eventStates.map((each) => [each, events.filter(({ states }) => states.includes(each)).length] as const),
    [events],
  );
  const fitting = useMemo(() => {
    const text = sought.trim().toLowerCase();
    return events.filter(
      (event) =>
        (state === '' || event.states.includes(state)) &&
        (text === '' || `${event.key}\n${place(event)}\n${event.cause ?? ''}`.toLowerCase().includes(text)),
    );
  }, [events, state, sought]);
  const missing = Object.entries(leftOut).flatMap(([name, count]) =>
    count > 0 ? `${formatCount(count)} ${name}` : [],
  );
  const omission = missing.length > 0 && (
    <p class="warn">{`The list and its downloads leave out ${missing.join(' and ')}. ${rest}`}</p>
  );
  if (events.length === 0) return omission || <Empty>{none}</Empty>;
  return (
    <>
      <div class="tools">
        <select aria-label="State" onChange={(event) => setState(event.currentTarget.value as EventState)}>
          <option value="">{`all (${formatCount(events.length)})`}</option>
          {counts.map(
            ([name, count]) =>
              (count > 0 || name === state) && (
                <option key={name} value={name}>{`${name} (${formatCount(count)})`}</option>
              ),
          )}
        </select>
        <input
          type="search"
          placeholder="Filter"
          aria-label="Filter the events"
          onInput={(event) => setSought(event.currentTarget.value)}
        />
        <button onClick={() => saveAsCsv(fitting)}>Download CSV</button>
        <button onClick={() => saveAsJson(fitting)}>Download JSON</button>
      </div>
      {omission}
      {fitting.length === 0 ? (
        <Empty>No listed event fits the filter.</Empty>
      ) : (
        <DataTable
          head={['Key', 'State', 'Where', 'Cause']}
          rows={fitting
            .slice(0, shown)
            .map((event) => [
              <TraceLink traceName={traceName} lifecycle={event.key} />,
              event.states.map((each) => <Badge tone={each} />),
              place(event),
              event.cause,
            ])}
        />
      )}
      {fitting.length > shown && (
        <p class="tools">
          {`Showing ${formatCount(shown)} of ${formatCount(fitting.length)}. A download has all of them.`}
          <button onClick={() => setShown(2 * shown)}>Show more</button>
        </p>
      )}
    </>
  );
}

/** The events that did not plainly succeed, with a field in which any key can be looked up. */
export function EventsCard(props: Props): VNode {
  return (
    <Card title="Events" name="events" tools={<LookUp traceName={props.traceName} />}>
      <Await loaded={props.loaded}>{(list) => <Rows {...props} list={list} />}</Await>
      {props.remark && <p class="hint">{props.remark}</p>}
    </Card>
  );
}
