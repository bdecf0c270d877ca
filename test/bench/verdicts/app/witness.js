import { closeSync, existsSync, openSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/**
 * A table with a unique index, as a folder with an empty file for each row. Creating a file is one system call, so a
 * SIGKILL leaves no half of a row, and two instances cannot both insert the same one.
 */
export function tableIn(folder, name) {
  const path = join(folder, 'witness', name);
  return {
    has: (row) => existsSync(join(path, String(row))),
    rows: () => readdirSync(path),
    /** Returns whether the row is new. */
    insert(row) {
      try {
        closeSync(openSync(join(path, String(row)), 'wx'));
        return true;
      } catch (error) {
        if (error.code === 'EEXIST') return false;
        throw error;
      }
    },
  };
}

export const table = (name) => tableIn('.', name);
