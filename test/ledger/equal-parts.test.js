import { expect } from 'chai';
import { Story } from '../support/story.js';

describe('two parts of an event that have the same body', () => {
  let story, splitter, sink;
  const bothStored = [
    ['whole', 1],
    ['whole', 2],
  ];

  function sendTwice(key) {
    const order = splitter.take(story.emit(key));
    const parts = [1, 2].map(() => order.send('out', { digest: 7 }));
    order.does('acked', 'finished');
    for (const part of parts) sink.handle(part);
  }
  const judge = (stored, scene) => story.judge({ stored, final: { lateAckers: [] }, ...scene });

  beforeEach(() => {
    story = new Story();
    [splitter, sink] = [story.start('splitter', 'in'), story.start('sink', 'out')];
    sendTwice('order');
  });

  it('may be repeats, which an end that lives on rightly stores once', () => {
    expect(judge([['order', 1]]).order).to.match(/^succeeded/);
  });

  it('are in doubt if the end stored one and died, and one is lost once their number is stated', () => {
    sink.ending = 'killed';
    for (const stored of [[['order', 1]], ['order']])
      expect(judge(stored).order).to.match(/^unknown.*may or may not have been done/);
    expect(judge([['order', 1]], { parts: 2 }).order).to.match(/^failed/);
  });

  it('succeed if the end stored both and died', () => {
    sendTwice('whole');
    sink.ending = 'killed';
    expect(judge(bothStored).whole).to.match(/^succeeded/);
  });

  it('are in doubt if the end stored one, and both for another event', () => {
    sendTwice('whole');
    const { order, whole } = judge([['order', 1], ...bothStored]);
    expect(order).to.match(/^unknown.*a part may be missing/);
    expect(whole).to.match(/^succeeded/);
  });
});
