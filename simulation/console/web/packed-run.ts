import type { EventList, Omissions, PackedParts, TraceView } from '../../render/views.js';
import type { EventSource } from './event-list.js';
import { formatCount, place } from './format.js';

function unpacker<Name extends keyof PackedParts>(name: Name): () => Promise<PackedParts[Name]> {
  let part: Promise<PackedParts[Name]> | undefined;
  return () => {
    if (part) return part;
    const binary = atob(document.getElementById(`packed-${name}`)?.textContent ?? '');
    const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
    return (part = new Response(
      new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip')),
    ).json());
  };
}

const parts = { events: unpacker('events'), traces: unpacker('traces'), keys: unpacker('keys') };

async function fateOf(key: string): Promise<string | undefined> {
  const listed = (await parts.events()).events.find((event) => event.key === key);
  if (listed)
    return `is ${listed.states.join(' and ')}${listed.cause ? `, ${place(listed)}: ${listed.cause}` : ''}`;
  const { succeeded, refused } = await parts.keys();
  if (refused.includes(key)) return 'was refused by its source';
  return succeeded.includes(key) ? 'succeeded' : undefined;
}

/** Speaks of a key in the file that differs only by the spaces around it, or by a password that the file masks. */
async function similarTo(key: string): Promise<string | undefined> {
  const [{ events }, { succeeded, refused }] = await Promise.all([parts.events(), parts.keys()]);
  const all = [...events.map((event) => event.key), ...succeeded, ...refused];
  if (all.includes(key.trim()))
    return `No such event, but there is "${key.trim()}", with no space around it.`;
  const masked = all.find((each) => {
    const [start = '', ...rest] = each.split('***');
    return rest.length > 0 && key.startsWith(start) && key.endsWith(rest.at(-1) ?? '');
  });
  return (
    masked &&
    `This file masks passwords, so it can't tell whether "${masked}" is this key. The recording can.`
  );
}

/** Answers for the events of a run from the parts that are packed into report.html. */
export function packedRun(omissions: Omissions): EventSource {
  const advice = 'The recording has the rest: run eventsim trace with its folder and the key.';
  return {
    list: (): Promise<EventList> => parts.events(),
    async trace(key): Promise<TraceView | string> {
      const trace = (await parts.traces()).find((each) => each.key === key);
      if (trace) return trace;
      const fate = await fateOf(key);
      if (fate) return `This event ${fate}. Its steps are not in this file. ${advice}`;
      const similar = await similarTo(key);
      if (similar) return similar;
      if (omissions.isCut) return "This file can't tell, since the recording is cut short.";
      if (omissions.keys === 0) return 'No such event: the run has no event with this key.';
      return `This file can't tell, since it leaves out the keys of ${formatCount(omissions.keys)} events. ${advice}`;
    },
    remark:
      omissions.traces === 0
        ? undefined
        : `To stay small, this file leaves out the traces of ${formatCount(omissions.traces)} events` +
          `${omissions.keys > 0 ? `, and ${formatCount(omissions.keys)} keys` : ''}. ${advice}`,
  };
}
