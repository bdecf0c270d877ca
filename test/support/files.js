import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { sharedSupervisor } from './broker.js';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const fixture = (name) => join(root, 'test/fixtures', name);

/** A folder with these files, which is removed after the tests. Its name has a space, as users' folders do. */
export function folderWith(files = {}) {
  const folder = sharedSupervisor().temporaryFolder(undefined, 'eventsim test-');
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

export const linesOf = (path) =>
  existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];

/** Other people's data, which is kept beside the checkout. Without it the test is skipped, and shows as pending. */
export function outsideData(test, name) {
  const path = join(root, '../shared/data', name);
  if (!existsSync(path)) test.skip();
  return path;
}
