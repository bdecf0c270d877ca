import { expect } from 'chai';
import { judgeRecording } from '#dist/simulation/analysis/judge-recording.js';
import { recordingOf } from '../support/mixed-run.js';
import { Story } from '../support/story.js';

describe("a report's ranking", () => {
  it('is by the time for one message, and by the time for all of them', async () => {
    const story = new Story();
    const [api, billing, sink] = ['api', 'billing', 'sink'].map((name) => story.start(name, name));
    const work = (process, message, workMs, ...queues) => {
      const number = process.rows.length;
      const delivery = process.take(message);
      story.nowMs += workMs;
      const sent = queues.map((queue) => delivery.send(queue));
      process.follow(process.rows[number], 'acked', ['closed']);
      return sent;
    };
    for (const key of ['a', 'b']) {
      const [order] = work(api, story.workload.send('api', [key]), 10, 'billing');
      for (const part of work(billing, order, 200, 'sink', 'sink', 'sink')) work(sink, part, 100);
    }
    const { ranking } = await judgeRecording(await recordingOf({ story }, story.arrivals));
    expect(ranking).to.deep.equal({
      byLatency: ['billing', 'sink', 'api'],
      byLoad: ['sink', 'billing', 'api'],
    });
  });
});
