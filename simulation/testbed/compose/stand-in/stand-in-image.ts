import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import { ask, type Engine, hasImage } from '../engine/engine.js';

export interface StandInImage {
  image: string;
  /** The command that runs Node in it. */
  node: string[];
}

const publicImage = 'node:22-alpine';
const archNames: Partial<Record<string, string>> = { x64: 'amd64', arm64: 'arm64' };

/** The libraries that this Node has loaded, if it could run in the engine's containers with those alone. */
function ownLibraries({ arch }: Engine): string[] {
  // A distribution's Node may keep some of its own modules in other files.
  const isWhole = !JSON.stringify(process.config.variables).includes('/nodejs/');
  if (process.platform !== 'linux' || archNames[process.arch] !== arch || !isWhole) return [];
  const { sharedObjects } = z
    .object({ sharedObjects: z.array(z.string()) })
    .parse(process.report.getReport());
  return sharedObjects.filter((path) => existsSync(path) && !/\.node$|libnss_/.test(path));
}

/**
 * The image for the stand-ins, which need nothing but Node. On Linux it is made once from the Node that runs us, so that
 * no registry is needed. Elsewhere it is a public one, which the caller pulls.
 */
export async function standInImageFor(engine: Engine, stated: string | undefined): Promise<StandInImage> {
  const libraries = stated === undefined ? ownLibraries(engine) : [];
  const loader = libraries.find((path) => basename(path).startsWith('ld-'));
  if (loader === undefined) return { image: stated ?? publicImage, node: ['node'] };
  const repo = 'eventsim-stand-in';
  const tag = `${process.versions.node}-${createHash('sha256').update(process.execPath).digest('hex').slice(0, 8)}`;
  if (!(await hasImage(engine, `${repo}:${tag}`))) {
    const { createTar } = await import('nanotar');
    const paths = new Map([
      ['node', process.execPath],
      ...libraries.map((path) => [basename(path), path] as const),
    ]);
    const archive = createTar(
      [...paths].map(([name, path]) => ({ name, data: readFileSync(path), attrs: { mode: '755' } })),
    );
    const importing = engine.api.importImage(Readable.from([archive], { objectMode: false }), { repo, tag });
    await ask('import an image', importing.then(text), 300_000);
  }
  return { image: `${repo}:${tag}`, node: [`/${basename(loader)}`, '--library-path', '/', '/node'] };
}
