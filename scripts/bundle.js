// Replaces the programs in dist/ with bundles. A run starts several Node processes, each of which would otherwise find
// and load hundreds of modules one by one. A bundle starts in less than half the time.
//
// The package's exports stay as tsc wrote them, since the probe must share its amqplib with the application.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { build } from 'esbuild';

const programs = ['cli/main.ts', 'simulation/testbed/processes/supervisor-main.ts'];
const chunks = resolve('dist/chunks');

const { outputFiles, metafile } = await build({
  entryPoints: programs,
  outbase: '.',
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  platform: 'node',
  format: 'esm',
  // They have native parts, and are loaded only for containers.
  external: ['testcontainers', 'dockerode'],
  // The CommonJS libraries in the bundle require Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
  plugins: [{ name: 'module-urls', setup: (plugin) => plugin.onLoad({ filter: /\.ts$/ }, withOwnUrl) }],
  metafile: true,
  write: false,
  logLevel: 'warning',
});

/**
 * Our modules find files, such as the default metamodel, relative to themselves. In a bundle `import.meta.url` would be
 * the address of a chunk, so it is replaced by the address of the file that tsc wrote for the module. The
 * replacement is right for code that lands one folder below dist/, as the chunks and cli/main.js do.
 */
function withOwnUrl({ path }) {
  const url = `new URL('../${relative('.', path).replace(/ts$/, 'js')}', import.meta.url).href`;
  return { loader: 'ts', contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', url) };
}

/** The licences of the bundled libraries, which must go with every copy of their code. */
function licences() {
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  return [...new Set(folders)]
    .toSorted()
    .flatMap((folder) =>
      readdirSync(folder)
        .filter((name) => /^(licen[cs]e|notice)/i.test(name))
        .map((name) => `${folder}\n\n${readFileSync(join(folder, name), 'utf8')}`),
    )
    .join('\n\n');
}

const files = new Map(outputFiles.map(({ path, text }) => [path, text]));
files.set(join(chunks, 'LICENSES.txt'), licences());
for (const [path, text] of files) {
  // A file that has not changed is left alone, since a program may be starting from it.
  if (existsSync(path) && readFileSync(path, 'utf8') === text) continue;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
for (const name of readdirSync(chunks)) if (!files.has(join(chunks, name))) rmSync(join(chunks, name));
