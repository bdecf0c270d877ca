import { createHash } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { HttpError } from '../../runtime/http-server.js';
import { readTextFile } from '../../base/files/text-file.js';
import { evidenceOf } from '../analysis/verdict/rests-on.js';
import { readManifest } from '../recording/recording.js';
import type { Report } from '../recording/report.js';
import type { RunSummary } from '../render/views.js';

const maxListed = 200;
/** Of more recordings than this, only the ones that were written last are read. */
const maxRead = 1000;
const maxDepth = 2;

const idOf = (folder: string): string => createHash('sha256').update(folder).digest('hex').slice(0, 12);

/** A report of release 1 has no `remedies` and no `restsOn`. */
function reportIn(folder: string): Report {
  const stored = JSON.parse(readTextFile(join(folder, 'report.json'))) as Partial<Report>;
  const { remedies = [], restsOn = evidenceOf(readManifest(folder)) } = stored;
  return { ...(stored as Report), remedies, restsOn, recording: folder };
}

function recordingsIn(folder: string, depth = 0): { folder: string; writtenAtMs: number }[] {
  try {
    const writtenAtMs = statSync(join(folder, 'report.json'), { throwIfNoEntry: false })?.mtimeMs;
    if (writtenAtMs !== undefined) return [{ folder, writtenAtMs }];
    const inner =
      depth < maxDepth
        ? readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory())
        : [];
    return inner.flatMap(({ name }) => recordingsIn(join(folder, name), depth + 1));
  } catch {
    // The folder does not exist yet, or we may not read it.
    return [];
  }
}

/** The time comes from the recording itself, since a file's own time changes when it is copied. */
function summaryOf(folder: string): RunSummary {
  const { name, verdict, restsOn, lifecycles } = reportIn(folder);
  const { startMs, runTimeMs } = readManifest(folder);
  const { emitted, lost } = lifecycles;
  return { id: idOf(folder), name, verdict, restsOn, emitted, lost, endedAtMs: startMs + runTimeMs };
}

/**
 * Finds the recordings in some folders. A page refers to each by an id and never by a path, so it cannot make the
 * console read any other file.
 */
export class PastRuns {
  readonly #roots = new Set<string>();
  #known = new Map<string, { folder: string; writtenAtMs: number; summary: RunSummary }>();

  add(folder: string): void {
    this.#roots.add(resolve(folder));
  }

  /** Lists the runs, the newest first. */
  list(): RunSummary[] {
    const found = [...this.#roots]
      .flatMap((root) => recordingsIn(root))
      .sort((a, b) => b.writtenAtMs - a.writtenAtMs);
    const entries = found.slice(0, maxRead).flatMap(({ folder, writtenAtMs }) => {
      const known = this.#known.get(idOf(folder));
      if (known?.writtenAtMs === writtenAtMs) return [known];
      try {
        return [{ folder, writtenAtMs, summary: summaryOf(folder) }];
      } catch {
        // The report is still being written, or is some other program's file.
        return [];
      }
    });
    this.#known = new Map(entries.map((entry) => [entry.summary.id, entry]));
    return [...this.#known.values()]
      .map(({ summary }) => summary)
      .sort((a, b) => b.endedAtMs - a.endedAtMs)
      .slice(0, maxListed);
  }

  reportOf(id: string): Report {
    this.list();
    const folder = this.#known.get(id)?.folder;
    if (folder === undefined) throw new HttpError(404, 'There is no such run.');
    return reportIn(folder);
  }
}
