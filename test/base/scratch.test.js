import { readdirSync } from 'node:fs';
import { expect } from 'chai';
import fc from 'fast-check';
import { ScratchFile } from '#dist/base/files/scratch-file.js';
import { KeyTable } from '#dist/base/key-table.js';
import { eventually, orders, scenarioFolder, startEventsim, startNode, worker } from '../support/cli.js';
import { folderWith } from '../support/files.js';

const seeded = { seed: 21, numRuns: 200 };

describe('a scratch file', () => {
  it('holds what an array would, in memory or on the disk', () => {
    const changes = fc.array(fc.tuple(fc.nat(), fc.uint8Array({ maxLength: 200, size: 'max' })));
    const isAlike = (maxBytesInMemory, all) => {
      const [file, array] = [new ScratchFile(maxBytesInMemory), []];
      for (const [place, value] of all) {
        const index = place % (array.length + 1);
        file.set(index, (array[index] = value));
        file.get(index).fill(0);
      }
      expect(Array.from({ length: file.length }, (_, index) => file.get(index))).to.deep.equal(array);
    };
    fc.assert(fc.property(fc.nat(400), changes, isAlike), seeded);
  });

  it('uses the room of replaced values again, even for larger ones', async () => {
    const program = `
      const { ScratchFile } = await import('#dist/base/files/scratch-file.js');
      const file = new ScratchFile(0);
      for (let round = 1; round <= 100; round++)
        for (let index = 0; index < 10; index++) file.set(index, Buffer.alloc(100 * round, index));
      console.log(file.get(7).length, file.get(7)[0]);`;
    // The last values take 100 kB, and all of them 5 MB. A block of ulimit has 512 or 1,024 bytes.
    const through = ['sh', '-c', 'ulimit -f 600; exec "$@"', 'sh'];
    const { stdout } = await startNode(['--input-type=module', '-e', program], { through }).done;
    expect(stdout).to.equal('10000 7\n');
  });

  it('has no name while it is in use, so a kill leaves nothing behind', async () => {
    const folder = folderWith();
    const program = `
      const { ScratchFile } = await import('#dist/base/files/scratch-file.js');
      const file = new ScratchFile(0);
      file.set(0, 'a body');
      setInterval(() => console.log(file.get(0)), 10);`;
    const { child, output, done } = startNode(['--input-type=module', '-e', program], {
      env: { TMPDIR: folder },
    });
    await eventually(() => output.stdout.includes('a body'));
    child.kill('SIGKILL');
    await done;
    expect(readdirSync(folder)).to.deep.equal([]);
  });

  it('that runs out of room stops the command, which says what to do', async () => {
    const cwd = scenarioFolder({
      components: { sink: worker({ from: 'in' }) },
      lifecycle: { endsAt: ['sink'] },
      workload: orders(1000, { template: { id: '${n}', padding: 'x'.repeat(20_000) } }),
    });
    const folder = folderWith();
    // As on a disk that fills up, one write is cut short and the next one fails.
    const through = ['sh', '-c', 'trap "" XFSZ; ulimit -f 4000; exec "$@"', 'sh'];
    const { code, stdout, stderr } = await startEventsim(['run', 'scenario.yaml'], {
      cwd,
      through,
      env: { TMPDIR: folder },
    }).done;
    expect([code, stdout, readdirSync(folder)]).to.deep.equal([2, '', []]);
    expect(stderr).to.include(`Cannot use a scratch file in ${folder}: EFBIG`).and.include('set TMPDIR');
  });
});

describe('a table of keys', () => {
  it('numbers keys as a map would, whatever their characters', () => {
    const key = fc.string({ unit: fc.constantFrom('a', 'b', '\0', 'é', 'я', '\ud800', '😀'), maxLength: 4 });
    const isAlike = (keys, others) => {
      const [table, map] = [new KeyTable(), new Map()];
      for (const each of keys) {
        if (!map.has(each)) map.set(each, map.size);
        expect(table.add(each)).to.equal(map.get(each));
      }
      expect([...table]).to.deep.equal([...map.keys()]);
      for (const each of others) expect(table.numberOf(each)).to.equal(map.get(each));
    };
    fc.assert(fc.property(fc.array(key, { maxLength: 300, size: 'max' }), fc.array(key), isAlike), seeded);
  });

  it('tells apart two keys with the same hash', () => {
    const table = new KeyTable();
    expect(['costarring', 'liquid', 'costarring'].map((key) => table.add(key))).to.deep.equal([0, 1, 0]);
  });
});
