import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { folderWith, root } from '../support/files.js';

const read = (name) => readFileSync(join(root, name), 'utf8');

describe('the dependencies', () => {
  // package.json holds light-my-request at 6.6 for this. fastify would take a later one, whose `cookie` needs Node 22.
  it('all accept the oldest Node that we do', () => {
    const oldest = `${/[\d.]+/.exec(JSON.parse(read('package.json')).engines.node)[0]}.0`;
    const cwd = folderWith({
      'package.json': read('package.json'),
      'package-lock.json': read('package-lock.json'),
      'oldest.cjs': `Object.defineProperty(process, 'version', { value: 'v${oldest}' });`,
    });
    const { status, stderr } = spawnSync(
      'npm',
      ['ci', '--dry-run', '--engine-strict', '--ignore-scripts', '--offline'],
      {
        cwd,
        encoding: 'utf8',
        env: { ...process.env, NODE_OPTIONS: '--require ./oldest.cjs' },
        timeout: 60_000,
      },
    );
    expect(status, stderr).to.equal(0);
  });
});
