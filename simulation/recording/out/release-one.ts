// Recognises EventSim's own files in a folder that has no inventory, by how each of them begins. Release 1 wrote no
// inventory, and a copy of a newer folder may lack that hidden file.
import { closeSync, openSync, readFileSync, readSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Manifest } from '../manifest.js';
import { ifPermitted, statsOf, treeOf } from './file-tree.js';

/** The part of release 1's exploration.json that names other files. */
interface ExplorationFile {
  findings: { scenario: string }[];
}

const page = /^<!doctype html>.*<title>EventSim<\/title>/s;
const verdict = /^\{\s*"format": \d+,\s*"verdict"/;
const beginnings = {
  recording: {
    'run.json': /^\{\s*"format": ?\d+,\s*"name"/,
    'report.json': verdict,
    'report.html': page,
    'lifecycles.jsonl': /^(\{"key":|$)/,
    'observations.avro': /^Obj.*"eventsim\.RecordedBatch"/s,
    'samples.jsonl': /^(\{"situations":|$)/,
  },
  exploration: { 'exploration.json': verdict, 'exploration.html': page },
};

function beginningOf(path: string): string {
  const [bytes, file] = [Buffer.alloc(1024), openSync(path, 'r')];
  try {
    return bytes.toString('latin1', 0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}

const jsonIn = (folder: string, name: string): unknown =>
  JSON.parse(readFileSync(join(folder, name), 'utf8'));

/**
 * Lists the logs that the run wrote. Each is named after one of its instances or faults, or after a command or a
 * service that any run may have.
 */
function logsOf(folder: string): string[] {
  const { scene: finalState, faults } = jsonIn(folder, 'run.json') as Manifest;
  const numbered = [
    'health',
    ...finalState.started.flatMap(([, names]) => names),
    ...faults.map(({ kind }) => kind),
  ];
  return treeOf(folder, 'logs').filter((path) => {
    const name = /^logs\/([^/]+)-\d+(\.\d+)?(-ready|-signal|-undo)?\.log$/.exec(path)?.[1];
    return (
      numbered.some((each) => encodeURIComponent(each) === name) ||
      /^logs(\/(eventsim-(tool|proxy|detector)|setup|effects(-errors)?)\.log)?$/.test(path)
    );
  });
}

/**
 * Lists the scenario files of the findings. One that was changed after the exploration ended has been edited by the
 * user, and is left out.
 */
function findingsOf(folder: string): string[] {
  const endMs = statsOf(join(folder, 'exploration.json'))?.mtimeMs ?? 0;
  return (jsonIn(folder, 'exploration.json') as ExplorationFile).findings
    .map(({ scenario }) => basename(scenario))
    .filter((name) => (statsOf(join(folder, name))?.mtimeMs ?? Infinity) <= endMs);
}

/**
 * Lists the files that are recognisably EventSim's. Those in `scratch/` are never listed, because a program's files
 * cannot be told from a user's.
 */
export function releaseOneFiles(folder: string, kind: keyof typeof beginnings): string[] {
  const known = Object.entries(beginnings[kind])
    .filter(
      ([name, sign]) => statsOf(join(folder, name))?.isFile() && sign.test(beginningOf(join(folder, name))),
    )
    .map(([name]) => name);
  const isOurs = known.includes('observations.avro') || known.includes('exploration.json');
  if (!isOurs) return [];
  return [...known, ...(ifPermitted(() => (kind === 'recording' ? logsOf : findingsOf)(folder)) ?? [])];
}
