import { createHash } from 'node:crypto';
import { chmodSync, copyFileSync, statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import type { Mount } from '../file/compose-model.js';

/** A folder of the user's, which is copied into a volume before the containers start. */
export interface FolderCopy {
  source: string;
  /** The first container that has the volume, and the path that it has there. */
  container: string;
  target: string;
  /** The paths below `source` that other mounts hide. */
  hidden: string[];
}

/** Where the images of stores keep their data. */
const dataFolder =
  /^\/(var\/lib|data|bitnami|var\/opt|pgdata|usr\/share\/\w+\/data|opt\/couchdb\/data|home\/postgres)(\/|$)/;

/** Replaces one run's mounts, so that no container can change a file of the user's, or starts with a store's old data. */
export class Mounts {
  readonly volumes = new Set<string>();
  readonly copies: FolderCopy[] = [];
  readonly #folder: string;
  /** The folders that some container may write to. Those who only read one must see the same copy. */
  readonly #written: Set<string | undefined>;

  /** `folder` is a temporary one, for copies of single files. `all` are the mounts of every service of the run. */
  constructor(folder: string, all: readonly Mount[]) {
    this.#folder = folder;
    this.#written = new Set(
      all.flatMap(({ type, source, read_only }) => (type === 'bind' && !read_only ? source : [])),
    );
  }

  /** `dataPaths` is given for a store or a dependency, and has the further places at which it keeps data. */
  replace(container: string, mounts: readonly Mount[], dataPaths?: readonly string[]): Mount[] {
    return mounts.map((mount) => {
      const { type, source, target, read_only } = mount;
      if (type === 'volume' && source) this.volumes.add(source);
      if (type !== 'bind' || source === undefined) return mount;
      const stats = statSync(source, { throwIfNoEntry: false });
      const isOther = stats && !stats.isFile() && !stats.isDirectory();
      if (isOther || (stats && !this.#written.has(source))) return mount;

      const name = `bind-${createHash('sha256').update(source).digest('hex').slice(0, 12)}`;
      if (stats?.isFile()) {
        const copy = join(this.#folder, `${name}-${basename(source)}`);
        copyFileSync(source, copy);
        // The copy is ours, and the container's user may be another. The folder around it keeps other users out.
        chmodSync(copy, stats.mode | 0o044);
        return { ...mount, source: copy };
      }
      const isData =
        dataPaths &&
        (dataFolder.test(target) || dataPaths.some((path) => `${path}/`.startsWith(`${target}/`)));
      const isCopied = stats !== undefined && !isData;
      if (isCopied && !read_only && !this.copies.some((copy) => copy.source === source)) {
        const below = mounts.map((other) => posix.relative(target, other.target));
        this.copies.push({
          source,
          container,
          target,
          hidden: below.filter((path) => !/^(\.\.(\/|$)|$)/.test(path)),
        });
      }
      this.volumes.add(name);
      return { type: 'volume', source: name, target, read_only, volume: { nocopy: isCopied } };
    });
  }
}
