import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';

/** Writes each text to its absolute path, and deletes every other file in `ownFolder`. */
export function writeFiles(texts, ownFolder) {
  for (const [path, text] of texts) {
    // A file that has not changed is left alone, since a program may be starting from it.
    if (existsSync(path) && readFileSync(path, 'utf8') === text) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  for (const name of readdirSync(ownFolder, { recursive: true })) {
    const path = resolve(ownFolder, name);
    if (!texts.has(path) && statSync(path).isFile()) rmSync(path);
  }
}
