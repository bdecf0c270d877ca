import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { root } from '../support/files.js';

describe('the benchmarks and slow suites, which CI does not run', () => {
  it('import only what the source exports, as do their helpers and fixtures', async () => {
    const files = readdirSync(join(root, 'test'), { recursive: true }).filter((file) => file.endsWith('.js'));
    const imports = files.flatMap((file) => [
      ...readFileSync(join(root, 'test', file), 'utf8').matchAll(
        /^import \{([^}]+)\} from '(#dist\/.+)';$/gm,
      ),
    ]);
    expect(imports).not.to.have.length(0);
    const missing = [];
    for (const [, names, path] of imports) {
      const exported = await import(path);
      for (const name of names.replaceAll(/ as \w+/g, '').match(/\w+/g))
        if (!(name in exported)) missing.push(`${name} of ${path}`);
    }
    expect(missing).to.deep.equal([]);
  });
});
