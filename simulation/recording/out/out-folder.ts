import { mkdirSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { until } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import { move, remove, statsOf } from './file-tree.js';
import { FolderLock } from './folder-lock.js';
import {
  discard,
  fingerprintsOf,
  type Inventory,
  inventoryName,
  type OutFolderKind,
  layouts,
  ownedIn,
  readInventory,
  writeInventory,
} from './inventory.js';
import { seal, type Sealing } from './seal.js';

/** How long the supervisor of a run that was just killed may take to stop its programs and list their files. */
const cleanUpTimeoutMs = 3000;

/** Makes a new folder under `.eventsim/` in the working directory, and returns its path. */
export function newOutFolder(): string {
  const parent = resolve('.eventsim');
  return writing(parent, () => {
    mkdirSync(parent, { recursive: true });
    const ignored = join(parent, '.gitignore');
    if (!statsOf(ignored)) writeFileSync(ignored, '*\n');
    const stamp = new Date().toISOString().slice(0, 19).replaceAll(':', '');
    return mkdtempSync(join(parent, `${stamp}-`));
  });
}

function writing<Result>(folder: string, write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    throw new InputError(
      `Cannot record into ${folder}: ${messageOf(error)}. Choose another folder with --out.`,
    );
  }
}

/**
 * A folder that one run, or one exploration, has to itself.
 *
 * Claiming it moves the last result into a subfolder named `previous-…`, so that nobody can take that verdict for the
 * new one. The last result is deleted only once the new one is complete. Files that EventSim cannot prove to be its own
 * are never deleted. A caller claims the folder before anything else can go wrong, and always releases it.
 */
export class OutFolder {
  readonly path: string;
  readonly #kind: OutFolderKind;
  readonly #lock: FolderLock;
  readonly #isNew: boolean;
  #inventory: Inventory = { files: {}, previous: [] };
  #passwords: string[] = [];
  #isReleased = false;

  static async claim(path: string, kind: OutFolderKind): Promise<OutFolder> {
    const out = writing(resolve(path), () => new OutFolder(resolve(path), kind));
    try {
      const hasPrograms = (): boolean => readInventory(out.path, kind)?.open?.folders.scratch !== undefined;
      await until(() => !hasPrograms(), { timeoutMs: cleanUpTimeoutMs });
      writing(out.path, () => out.#setAside());
      return out;
    } catch (error) {
      out.release();
      throw error;
    }
  }

  private constructor(path: string, kind: OutFolderKind) {
    this.path = path;
    this.#kind = kind;
    this.#isNew = mkdirSync(path, { recursive: true }) !== undefined;
    this.#lock = new FolderLock(path);
  }

  get isHeld(): boolean {
    return this.#lock.isHeld;
  }

  get sealing(): Sealing {
    return { folder: this.path, kind: this.#kind, id: this.#lock.id, passwords: this.#passwords };
  }

  /** Makes the folders for a run's logs and for its programs' files, in which these passwords will be hidden. */
  makeRunFolders(passwords: string[]): { logs: string; scratch: string } {
    this.#passwords = passwords;
    return writing(this.path, () => {
      // If the folder has files that are not ours, the run writes to a temporary one beside it. `seal` merges the two
      // at the end.
      const make = (name: string): string => {
        const path = join(this.path, name);
        if (statsOf(path) && readdirSync(path).length > 0) return mkdtempSync(`${path}-`);
        mkdirSync(path, { recursive: true });
        return path;
      };
      const [logs, scratch] = [make('logs'), make('scratch')];
      this.#open([], { logs: basename(logs), scratch: basename(scratch) });
      return { logs, scratch };
    });
  }

  /**
   * Reserves one more file, and returns its path. It takes the first of `nameFor(1)`, `nameFor(2)` and so on that does
   * not exist.
   */
  addFile(nameFor: (number: number) => string): string {
    let number = 1;
    while (statsOf(join(this.path, nameFor(number)))) number++;
    writing(this.path, () => this.#open([nameFor(number)]));
    return join(this.path, nameFor(number));
  }

  /** Call this once the new result is complete. It deletes the earlier results that were set aside. */
  complete(): void {
    if (!this.isHeld) return;
    for (const name of this.#inventory.previous) discard(join(this.path, name), this.#kind);
    this.#inventory.previous = [];
    writing(this.path, () => this.#open([]));
  }

  release(): void {
    if (this.#isReleased) return;
    this.#isReleased = true;
    try {
      writing(this.path, () => seal(this.sealing));
      const { files, previous, open } = readInventory(this.path, this.#kind) ?? {};
      if (files && !open && Object.keys(files).length === 0 && previous?.length === 0)
        remove(this.path, [inventoryName(this.#kind)]);
    } finally {
      this.#lock.release();
    }
    if (this.#isNew) remove(this.path, ['.']);
  }

  #open(files: readonly string[], folders: Record<string, string> = {}): void {
    const { open } = this.#inventory;
    this.#inventory.open = {
      id: this.#lock.id,
      files: [...(open?.files ?? []), ...files],
      folders: { ...open?.folders, ...folders },
    };
    writeInventory(this.path, this.#kind, this.#inventory);
  }

  #setAside(): void {
    const [folder, kind] = [this.path, this.#kind];
    const { files, folders } = layouts[kind];
    const last = readInventory(folder, kind);
    const owned = ownedIn(folder, kind);
    const previous = (last?.previous ?? []).filter((name) => {
      // The files of a run that never got to a verdict are kept only until the run after the next one starts.
      if (!statsOf(join(folder, name, files[0]))) discard(join(folder, name), kind);
      return statsOf(join(folder, name));
    });
    if (owned.length > 0) {
      const aside = mkdtempSync(join(folder, 'previous-'));
      previous.push(basename(aside));
      const listed = fingerprintsOf(folder, owned);
      writeInventory(aside, kind, { files: listed, previous: [] });
      writeInventory(folder, kind, { files: listed, previous });
      move(folder, aside, owned);
    }
    const wasOurs = last !== undefined || owned.length > 0;
    const isInTheWay = (name: string): boolean => {
      const stats = statsOf(join(folder, name));
      return stats !== undefined && !(wasOurs && stats.isDirectory() && folders.some((own) => own === name));
    };
    const clash = [...files, ...folders].find(isInTheWay);
    if (clash !== undefined)
      throw new Error(`it has a ${clash} that is not from an earlier run, or that was changed since`);
    this.#inventory.previous = previous;
    this.#open(files);
  }
}

/** Claims the folders, calls `use`, and releases them however that ends. */
export async function withOutFolders<Result>(
  paths: readonly string[],
  kind: OutFolderKind,
  use: (folders: OutFolder[]) => Promise<Result>,
): Promise<Result> {
  const folders: OutFolder[] = [];
  try {
    for (const path of paths) folders.push(await OutFolder.claim(path, kind));
    return await use(folders);
  } finally {
    for (const folder of folders) folder.release();
  }
}

/**
 * Like `withOutFolders`, for one folder. Without a path there is no earlier result to set aside, so `use` gets
 * undefined, and makes a folder when it needs one.
 */
export const withOutFolder = <Result>(
  path: string | undefined,
  kind: OutFolderKind,
  use: (folder: OutFolder | undefined) => Promise<Result>,
): Promise<Result> => withOutFolders(path === undefined ? [] : [path], kind, ([folder]) => use(folder));
