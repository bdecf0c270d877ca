import { Parser } from 'csv-parse';
import type { LongText } from '../../../base/files/long-text.js';

export interface TableRow {
  line: number;
  cells: string[];
}

const maxRowLength = 2 ** 20;

/** Yields the rows that aren't empty. At a mistake it throws csv-parse's error, after the rows before it. */
export function* rowsOf(text: LongText, delimiter: string): Generator<TableRow> {
  const rows: TableRow[] = [];
  const parser = new Parser({
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_column_count: true,
    relax_quotes: true,
    skip_records_with_empty_values: true,
    trim: true,
    max_record_size: maxRowLength,
    on_record(cells: string[], { lines }) {
      rows.push({ line: lines, cells });
      return null;
    },
  });
  let mistake: Error | null | undefined;
  const done = (error?: Error | null): void => void (mistake = error);
  // csv-parse takes pieces only as a stream. A workload is made without waiting, so we call the stream's two steps ourselves.
  for (const piece of text) {
    parser._transform(Buffer.from(piece), 'utf8', done);
    yield* rows.splice(0);
    if (mistake) throw mistake;
  }
  parser._flush(done);
  yield* rows;
  if (mistake) throw mistake;
}
