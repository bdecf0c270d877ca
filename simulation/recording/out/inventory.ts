// An inventory is a hidden file that lists what EventSim wrote into an output folder, with a fingerprint of each file.
// The folder may also hold a user's own files, so EventSim deletes only what it can show to be its own.
import { readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { fingerprintOf, ifPermitted, remove, statsOf, treeOf } from './file-tree.js';
import { releaseOneFiles } from './release-one.js';

/**
 * The files and folders of each kind of result. The files that hold a verdict come first, so that they are the first to
 * be moved out of a new run's way.
 */
export const layouts = {
  recording: {
    files: [
      'run.json',
      'report.json',
      'report.html',
      'lifecycles.jsonl',
      'observations.avro',
      'samples.jsonl',
    ],
    folders: ['logs', 'scratch'],
  },
  exploration: { files: ['exploration.json', 'exploration.html'], folders: [] },
  runs: { files: ['runs.json'], folders: [] },
} as const;

export type OutFolderKind = keyof typeof layouts;

const plainName = z.string().regex(/^\w[\w.-]*$/);

const inventorySchema = z.object({
  /** The fingerprint of each path. */
  files: z.record(z.string(), z.string()),
  /** The folders in which earlier results wait until they have been replaced. */
  previous: z.array(plainName),
  /** This is set while a run writes. It names the run, and the files and folders that the run makes. */
  open: z
    .object({ id: z.string(), files: z.array(plainName), folders: z.record(plainName, plainName) })
    .optional(),
});

export type Inventory = z.output<typeof inventorySchema>;

export const inventoryName = (kind: OutFolderKind): string => `.eventsim-${kind}.json`;

export function readInventory(folder: string, kind: OutFolderKind): Inventory | undefined {
  return ifPermitted(() =>
    inventorySchema.parse(JSON.parse(readFileSync(join(folder, inventoryName(kind)), 'utf8'))),
  );
}

export function writeInventory(folder: string, kind: OutFolderKind, inventory: Inventory): void {
  const path = join(folder, inventoryName(kind));
  writeFileSync(`${path}.draft`, `${JSON.stringify(inventory)}\n`);
  renameSync(`${path}.draft`, path);
}

export const fingerprintsOf = (folder: string, paths: readonly string[]): Inventory['files'] =>
  Object.fromEntries(paths.map((path) => [path, fingerprintOf(join(folder, path)) ?? '']));

function listedIn(folder: string, { files, open }: Inventory): string[] {
  const tops = new Set(Object.keys(files).map((path) => path.replace(/\/.*/s, '')));
  // The paths are found by walking the folder, and only then looked up. So an edited inventory cannot make EventSim
  // delete anything outside the folder.
  const unchanged = [...tops]
    .filter((name) => plainName.safeParse(name).success)
    .flatMap((name) => treeOf(folder, name))
    .filter((path) => Object.hasOwn(files, path) && files[path] === fingerprintOf(join(folder, path)));
  return [...(open?.files.filter((name) => statsOf(join(folder, name))) ?? []), ...unchanged];
}

/**
 * Lists the paths in a folder that provably belong to a result of this kind. The inventory itself is not among them.
 */
export function ownedIn(folder: string, kind: OutFolderKind): string[] {
  if (!statsOf(folder)) return [];
  const inventory = readInventory(folder, kind);
  const unlisted = (): string[] => (kind === 'runs' ? [] : releaseOneFiles(folder, kind));
  const own = inventory ? listedIn(folder, inventory) : unlisted();
  if (kind === 'recording') return own;
  const recordingName = kind === 'runs' ? /^seed-\d+$/ : /^trial-\d+$/;
  const trials = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && recordingName.test(entry.name))
    .flatMap(({ name }) => {
      const inner = wholeOf(join(folder, name), 'recording');
      return inner.length > 0 ? [...inner.map((path) => join(name, path)), name] : [];
    });
  return [...own, ...trials];
}

const wholeOf = (folder: string, kind: OutFolderKind): string[] => [
  ...ownedIn(folder, kind),
  ...treeOf(folder, inventoryName(kind)),
];

/** Deletes a result, and then its folder if nothing else is in it. */
export function discard(folder: string, kind: OutFolderKind): void {
  if (statsOf(folder)?.isDirectory()) remove(folder, [...wholeOf(folder, kind), '.']);
}
