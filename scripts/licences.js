import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const preamble = `EventSim's package contains code of the libraries below. Where a library names its licence but does not
include the text, the standard text applies, which is given here under other libraries with that licence.`;

const packageOf = (path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0];

/** The folders of the npm packages that these files belong to. */
export const packagesOf = (paths) =>
  [...new Set(paths.flatMap((path) => packageOf(path) ?? []))].toSorted((a, b) => a.localeCompare(b, 'en'));

/** The comment that opens a source file, if it is a copyright notice. */
const noticeIn = (path) =>
  /^(?:"use strict";\n)?((?:\/\/.*\n)+)/.exec(readFileSync(path, 'utf8'))?.[1].match(/.*copyright.*/is)?.[0];

function licenceOf(folder, sources) {
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  const { name, version, license, licenses, author } = JSON.parse(read('package.json'));
  const kind = license ?? licenses?.map(({ type }) => type).join(', ');
  if (!kind) throw new Error(`${folder} states no licence, so it may not be bundled.`);
  const heading = `== ${name} ${version}, under ${kind}${author ? `, by ${author.name ?? author}` : ''}`;
  const names = readdirSync(folder);
  const texts = names.filter((file) => /^(licen[cs]e|notice|copying)/i.test(file)).map(read);
  if (texts.length > 0) return [heading, ...texts].join('\n\n');
  // A package with no licence file may have the text at the end of its README, or at the top of its source files.
  const readme = names.find((file) => /^readme/i.test(file));
  const stated = readme && /^#* *licen[cs]e\s*$.*/ims.exec(read(readme))?.[0];
  return [heading, stated, ...new Set(sources.map(noticeIn))].filter(Boolean).join('\n\n');
}

/** The name, version and licence of each library that these files belong to, which must go with every copy of its code. */
export function licencesOf(paths) {
  const sourcesIn = (folder) => paths.filter((path) => packageOf(path) === folder);
  const licences = packagesOf(paths).map((folder) => licenceOf(folder, sourcesIn(folder)));
  return [preamble, ...new Set(licences)].join('\n\n');
}
