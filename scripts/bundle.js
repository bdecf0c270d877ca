// Replaces the programs and the package's exports in dist/ with bundles, which are all the code that the package ships.
// Node would otherwise find and load hundreds of modules one by one, in each process of a run and in each program that
// has the probe. And users would install whole libraries for the small part of each that we use.
//
// The other files in dist/ stay as tsc wrote them, for the tests.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { build } from 'esbuild';
import { licencesOf } from './licences.js';
import { writeFiles } from './write-files.js';

const { bin, exports, dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const sourceOf = (path) => path.replace(/^(\.\/)?dist\//, '').replace(/js$/, 'ts');
const common = { bundle: true, metafile: true, write: false, logLevel: 'warning' };

/** A program that imports only Node's own modules needs no bundle. Some rely on being one file. */
const helperPrograms = readdirSync('dist', { recursive: true })
  .filter((path) => path.endsWith('-main.js'))
  .map(sourceOf)
  .filter((path) => /from '(?!node:)/.test(readFileSync(path, 'utf8')));

/** Stands for the way from an output file to dist/, which is known only when esbuild has placed the code. */
const distMark = '<DIST>';

function adapted({ path }) {
  const ownUrl = `new URL('${distMark}/${relative('.', path).replace(/ts$/, 'js')}', import.meta.url).href`;
  const contents = readFileSync(path, 'utf8')
    // Our modules find files, such as the default metamodel, relative to the place where tsc wrote them.
    .replaceAll('import.meta.url', ownUrl)
    // Only in this form can esbuild leave out the parts of zod that we don't use, such as its translations.
    .replace("import { z } from 'zod'", "import * as z from 'zod'");
  return { loader: 'ts', contents };
}

// One build makes them all, so that `eventsim/register` and `eventsim/probe` share one probe.
const ownCode = build({
  ...common,
  entryPoints: [
    ...[bin.eventsim, ...Object.values(exports).flatMap((target) => target.default ?? [])].map(sourceOf),
    // `eventsim/register` imports it late. As an entry it keeps its path, by which tests reach that same probe.
    'adapters/probe/process-probe.ts',
    ...helperPrograms,
  ],
  outbase: '.',
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  platform: 'node',
  format: 'esm',
  // The examples import amqplib, and a program with the probe has usually loaded the same copy already.
  external: Object.keys(dependencies),
  // The CommonJS libraries in the bundle require Node's own modules.
  banner: { js: 'const require = process.getBuiltinModule;' },
  plugins: [{ name: 'own-modules', setup: (plugin) => plugin.onLoad({ filter: /\.ts$/ }, adapted) }],
});

// What base/on-demand.ts loads.
const libraries = build({
  ...common,
  entryPoints: ['base/libraries/*.ts'],
  outdir: 'dist/chunks',
  outExtension: { '.js': '.cjs' },
  platform: 'node',
  format: 'cjs',
  // ssh2 tries these native add-ons, and does without them.
  external: ['cpu-features', '*.node'],
});

const pages = build({
  ...common,
  entryPoints: ['simulation/console/web/main.tsx', 'simulation/console/web/main.css'],
  outdir: 'dist/simulation/render/assets',
  format: 'esm',
  minify: true,
});

const results = await Promise.all([ownCode, libraries, pages]);
const files = new Map(
  results
    .flatMap(({ outputFiles }) => outputFiles)
    .map(({ path, text }) => [path, text.replaceAll(distMark, relative(dirname(path), 'dist'))]),
);
const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
files.set(resolve('dist/chunks/LICENSES.txt'), licencesOf(inputs));
writeFiles(files, 'dist/chunks');
