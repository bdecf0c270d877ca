import { expect } from 'chai';
import { StateFolder } from '#dist/tool/durable/state-folder.js';
import { DurableDetector } from '#dist/tool/situations/live/durable-detector.js';
import { ruleSet } from '../../support/detect.js';
import { folderWith } from '../../support/files.js';

describe('a detector that is killed before the broker has its acks', () => {
  const set = ruleSet({ rules: { total: { window: { length: 99 }, values: { sum: 'sum(n)' } } } });
  const listener = { situation() {}, late() {}, overflowed() {}, resend() {}, unsent: () => [] };
  const [first, second, third] = [1, 2, 3].map((n) => JSON.stringify({ n }));
  let path, folder, durable;

  function restart() {
    folder?.close();
    durable = new DurableDetector(set, (folder = new StateFolder(path)), listener);
    durable.expectRepeats();
  }

  /** Returns whether the line was processed. */
  function deliver(text, { isRedelivered = false } = {}) {
    if (durable.isRepeat('events', text, isRedelivered)) return false;
    durable.apply({ wallMs: 0, lines: [['events', text, true]] });
    return true;
  }

  beforeEach(() => {
    [path, folder] = [folderWith(), undefined];
    restart();
    deliver(first);
    deliver(second);
    restart();
  });
  afterEach(() => folder.close());

  it('knows a repeat even if it is killed again while the broker is still redelivering', () => {
    expect(deliver(first, { isRedelivered: true })).to.equal(false);
    durable.markAcked()();
    restart();
    expect([second, third].map((text) => deliver(text, { isRedelivered: true }))).to.deep.equal([
      false,
      true,
    ]);
  });

  it('forgets those lines once a new one has come and been acked', () => {
    deliver(third);
    durable.markAcked()();
    expect(durable.awaitsAcks).to.equal(false);
    restart();
    expect(deliver(second, { isRedelivered: true })).to.equal(true);
  });
});
