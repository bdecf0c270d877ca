import { appendFileSync } from 'node:fs';
import { expect } from 'chai';
import { journalsIn, JournalWriter, readJournal } from '#dist/reporting/journal.js';
import { folderWith } from '../support/files.js';

describe('a journal', () => {
  it('drops what is confirmed, keeps the rest, and leaves out a torn line', () => {
    const folder = folderWith();
    const writer = new JournalWriter(folder, 'abc');
    for (let number = 0; number < 5; number++) writer.append([number, { detail: 'x'.repeat(2 ** 20) }]);
    writer.release(3);
    const [journal] = journalsIn(folder);
    appendFileSync(journal.paths.at(-1), '[5,{"kind":"se');
    expect(journal).to.include({ incarnation: 'abc', pid: process.pid });
    expect([...readJournal(journal)].filter(([, row]) => row).map(([number]) => number)).to.deep.equal([
      2, 3, 4,
    ]);
  });
});
