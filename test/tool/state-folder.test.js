import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { StateFolder } from '#dist/tool/durable/state-folder.js';
import { folderWith } from '../support/files.js';

function reopen(folder) {
  const state = new StateFolder(folder);
  try {
    return state.open().entries;
  } finally {
    state.close();
  }
}

describe("a detector's folder", () => {
  const entries = ['one', 'two', 'six'];
  let folder, path, whole;
  beforeEach(() => {
    const state = new StateFolder((folder = folderWith()));
    state.open();
    for (const entry of entries) state.append(entry);
    state.close();
    whole = readFileSync((path = join(folder, 'entries-0')));
  });

  it('keeps the whole entries, wherever a kill cut it', () => {
    for (let length = 0; length <= whole.length; length++) {
      writeFileSync(path, whole.subarray(0, length));
      expect(reopen(folder)).to.deep.equal(entries.slice(0, Math.floor((3 * length) / whole.length)));
    }
  });

  it('is refused, and left as it is, whichever bit of an entry before the last is damaged', () => {
    for (let bit = 0; bit < (8 * 2 * whole.length) / 3; bit++) {
      const damaged = Buffer.from(whole);
      damaged[bit >> 3] ^= 1 << (bit & 7);
      writeFileSync(path, damaged);
      expect(() => reopen(folder), `bit ${bit}`).to.throw('an entry is damaged');
      expect(readFileSync(path)).to.deep.equal(damaged);
    }
  });
});
