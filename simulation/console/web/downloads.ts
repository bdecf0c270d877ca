import { stringify } from 'csv-stringify/browser/esm/sync';
import type { EventView } from '../../render/views.js';

/** A spreadsheet would read these as a date or a time, or as a number whose digits it changes, as it does with 007. */
const wouldBeRewritten = /^(?!(0|[1-9]\d{0,10})$)[\s.(]*\d[\d\s.,:/e+%()-]*$/i;
const month =
  '(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?';
/** It would read these as a date or a truth value. */
const wouldBeRead = new RegExp(`^(true|false|\\d+[ ./-]*${month}[ ./-]*\\d*|${month}[ ./-]*\\d+)$`, 'i');

function save(name: string, type: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A text that a spreadsheet would run as a formula, or would rewrite, gets an apostrophe before it. */
export function saveAsCsv(events: readonly EventView[]): void {
  const text = stringify(
    events.map((event) => ({ ...event, state: event.states.join(' ') })),
    {
      columns: ['key', 'state', 'from', 'to', 'cause'],
      header: true,
      bom: true,
      quoted_string: true,
      escape_formulas: true,
      record_delimiter: 'windows',
      cast: {
        string: (value) => (wouldBeRewritten.test(value) || wouldBeRead.test(value) ? `'${value}` : value),
      },
    },
  );
  save('events.csv', 'text/csv', text);
}

/** This has each key exactly as it is, for a program to read. */
export const saveAsJson = (events: readonly EventView[]): void =>
  save(
    'events.json',
    'application/json',
    `[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]\n`,
  );
