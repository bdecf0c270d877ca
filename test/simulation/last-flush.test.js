import { expect } from 'chai';
import { judgeRecording } from '#dist/simulation/analysis/judge-recording.js';
import { hops } from '../support/cli.js';
import { recordingOf } from '../support/mixed-run.js';
import { Story } from '../support/story.js';

describe('a system that goes on after the last flush', () => {
  let story, till, billing, sink;
  beforeEach(() => {
    story = new Story();
    [till, billing, sink] = [story.workload, story.start('billing', 'in'), story.start('sink', 'out')];
    sink.handle(billing.handle(story.emit('a'), 'out'));
  });

  const flush = () => ({
    cutoffMs: story.nowMs++,
    answers: story.processes.map(({ id, rows }) => [id, { before: rows.length, after: rows.length }]),
  });
  /** One more event reaches billing. The recording ends before the batch in which its source tells of it. */
  const goOn = () => {
    const reported = till.rows.length;
    billing.take(story.emit('late'));
    till.rows.length = reported;
  };
  const judge = async (scene) => judgeRecording(await recordingOf({ story }, story.arrivals, scene));

  it('passes, although a delivery tells of a publish that was never recorded', async () => {
    const scene = flush();
    goOn();
    const { verdict, reasons, lifecycles } = await judge(scene);
    expect([verdict, reasons, lifecycles.emitted]).to.deep.equal(['pass', [], 1]);
  });

  it('still fails for an event that was lost before', async () => {
    billing.handle(story.emit('b'));
    const scene = flush();
    goOn();
    const { verdict, losses } = await judge(scene);
    expect([verdict, hops(losses)]).to.deep.equal([
      'fail',
      [['billing', 'billing', 'acked with nothing sent', 1]],
    ]);
  });

  it('does not pass if that event is one that the run judges', async () => {
    const scene = { ...flush(), cutoffMs: null };
    goOn();
    const { verdict, lifecycles } = await judge(scene);
    expect([verdict, lifecycles.unknown]).to.deep.equal(['inconclusive', 1]);
  });

  it('does not pass if an observation from before the flush is missing', async () => {
    story.emit('b');
    const scene = flush();
    till.rows.length -= 2;
    const { verdict, reasons } = await judge(scene);
    expect(verdict).to.equal('inconclusive');
    expect(reasons.join()).to.include('Observations of workload are missing');
  });
});
