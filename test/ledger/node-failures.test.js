import { expect } from 'chai';
import { absentConsumersOf } from '#dist/simulation/analysis/measures/absent-consumers.js';
import { ClusterMeter } from '#dist/simulation/analysis/measures/cluster.js';
import { writeSettings } from '#dist/rabbitmq/model/queue-settings.js';
import { Story } from '../support/story.js';

const killed = { fault: 'killNode', node: 2, how: 'killed', classicQueues: [], withoutLeaderMs: [] };

/** billing passes one event on at 60 s, and it never arrives. */
function lossOf({ flags = [], answer, queue = {} }, failure) {
  const story = new Story();
  const billing = story.start('billing', 'in');
  story.start('sink', 'out').note({ kind: 'queueDeclared', queue: 'out', detail: writeSettings(queue) });
  story.nowMs = 60_000;
  const delivery = billing.take(story.emit('a'));
  const { row } = delivery.send('out', { flags });
  if (answer) billing.follow(row, answer);
  delivery.does('acked', 'finished');
  const nodeFailures = [{ ...killed, fromMs: 60_100, toMs: 65_000, ...failure }];
  const [[, { loss }]] = story.judgeWith({ nodeFailures }).outcomes();
  return `${loss.from}>${loss.to}: ${loss.cause}. ${loss.detail}`;
}

const confirmed = { flags: ['confirming'], answer: 'confirmed' };
const classic = { classicQueues: ['out'] };
const later = { fromMs: 90_000, toMs: 95_000 };
const earlier = { fromMs: 10_000, toMs: 15_000 };

describe("an event that is lost in a run with a node's failure", () => {
  const cases = [
    [
      'had no confirms',
      {},
      {},
      /^billing>billing: publish never confirmed. It was sent without confirms, while node 2 was killed/,
    ],
    ['got no confirm', { flags: ['confirming'] }, {}, /publish never confirmed. Its confirm never came/],
    [
      'was in a transient queue',
      { ...confirmed, queue: { isTransient: true } },
      { ...classic, ...later },
      /^billing>sink: classic queue.*queue is transient/,
    ],
    [
      'was a transient message',
      { ...confirmed, flags: ['confirming', 'transient'] },
      { ...classic, ...later },
      /classic queue.*a transient message/,
    ],
    [
      'was nacked for a classic queue',
      { ...confirmed, answer: 'refused' },
      classic,
      /classic queue.*refused the publish/,
    ],
  ];
  for (const [name, message, failure, cause] of cases)
    it(`is put down to the node if it ${name}`, () => expect(lossOf(message, failure)).to.match(cause));

  const others = [
    ['a quorum queue confirmed it', confirmed, {}],
    ['it was sent long before', {}, later],
    ['it was sent long after', { queue: { isTransient: true } }, { ...classic, ...earlier }],
    ['its durable queue had confirmed it', confirmed, { ...classic, ...later }],
    ['the node only had an alarm', {}, { ...classic, how: 'short of memory' }],
    [
      'the node of its transient message was only paused',
      { flags: ['transient'] },
      { ...classic, ...later, how: 'paused' },
    ],
  ];
  for (const [name, message, failure] of others)
    it(`is not if ${name}`, () => expect(lossOf(message, failure)).to.include('unexplained'));
});

describe('an event that is acked behind the proxy, with no publish seen', () => {
  const failure = { ...killed, fromMs: 60_000, toMs: 65_000 };

  /** `tell` has billing take the event, and lose a connection, in some order. */
  function causeOf(tell, nodeFailures = [failure]) {
    const story = new Story();
    const billing = story.start('billing', 'in');
    story.start('sink', 'out').handle(billing.handle(story.emit('usual'), 'out'));
    story.nowMs = 60_000;
    const message = story.emit('a');
    tell({
      ack: (...flags) => billing.take(message, { flags: ['wire', ...flags] }).does('acked'),
      sever: (fields) => billing.note({ kind: 'severed', ...fields }),
    });
    return story.judgeWith({ nodeFailures }).judgementOf('a').outcome.loss.cause;
  }
  const justBefore = ({ ack, sever }) => (ack(), sever());
  const justAfter =
    (fields) =>
    ({ ack, sever }) => (sever(fields), ack('afterBreak'));

  it("lacks a confirm, if a node's failure broke a connection just then", () => {
    expect([causeOf(justBefore), causeOf(justAfter())]).to.deep.equal(
      Array(2).fill('publish never confirmed'),
    );
  });

  it('is put down to the break, if no node failed', () => {
    const breaks = [{}, { fault: 'disconnect#1' }, { detail: 'the broker closed its connection' }];
    expect(breaks.map((fields) => causeOf(justAfter(fields), []))).to.deep.equal([
      'connection or channel lost',
      'disconnect',
      'closed by the broker',
    ]);
  });

  it('was swallowed, if nothing broke or it came on a new connection', () => {
    const stories = [({ ack }) => ack(), ({ ack, sever }) => (sever(), ack())];
    expect(stories.map((tell) => causeOf(tell))).to.deep.equal(Array(2).fill('acked with nothing sent'));
  });
});

describe('the time to consume again', () => {
  /** Each pair says when an event was sent, and when the sink got it. The node is away from 10 s to 20 s. */
  function figureFor(times, absent = []) {
    const story = new Story();
    const sink = story.start('sink', 'in');
    const sent = times.map(([sentMs], index) => ((story.nowMs = sentMs), story.emit(`e${index}`)));
    for (const [index, [, gotMs]] of times.entries()) {
      story.nowMs = gotMs;
      sink.handle(sent[index]);
    }
    const meter = new ClusterMeter({ nodes: 3, failures: [{ ...killed, fromMs: 10_000, toMs: 20_000 }] });
    for (const [, judgement] of story.judgeWith().judgements()) meter.take(judgement);
    return meter.report(0, absent).consumingAgainMs;
  }

  it('counts from the failure, for a message that was waiting by then', () => {
    expect(
      figureFor([
        [1000, 1010],
        [9000, 13_000],
        [9500, 13_020],
      ]),
    ).to.equal(3000);
  });

  it('leaves out the time in which nothing was sent to the component', () => {
    expect(
      figureFor([
        [1000, 1010],
        [15_000, 15_040],
      ]),
    ).to.equal(40);
  });

  it('is not cut short by a message that was already in the socket', () => {
    expect(
      figureFor([
        [9990, 10_010],
        [10_005, 17_010],
      ]),
    ).to.equal(7000);
  });

  it('leaves out a wait that began after the node was back', () => {
    expect(
      figureFor([
        [12_000, 12_100],
        [30_000, 39_000],
      ]),
    ).to.equal(100);
  });

  it('does not count a second copy from the time of the first, which had arrived', () => {
    const story = new Story();
    const [billing, sink] = [story.start('billing', 'in'), story.start('sink', 'out')];
    const message = story.emit('a');
    for (const atMs of [10_100, 18_000]) {
      story.nowMs = atMs;
      sink.handle(billing.handle(message, 'out'));
    }
    const meter = new ClusterMeter({ nodes: 3, failures: [{ ...killed, fromMs: 10_000, toMs: 20_000 }] });
    meter.take(story.judgeWith().judgementOf('a'));
    expect(meter.report(0, []).failures[0].consumingAgainMs.sink).to.be.below(100);
  });

  it('has no value for a component that never came back', () => {
    expect(figureFor([[1000, 1010]], [{ components: ['sink'], after: 0 }])).to.equal(null);
  });
});

describe('a consumer that did not come back', () => {
  function absentIn(story, cluster, { after = 0, removed = [] } = {}) {
    const deaths = removed.map(({ id, component }) => ({
      incarnations: [id],
      components: [component],
      fault: 'kill#1',
      recoveryMs: null,
    }));
    const manifest = {
      faults: [],
      deaths,
      scene: { cluster: { failures: [killed], streamConsumersAtEnd: [], ...cluster } },
    };
    const { context } = story.judgeWith({ queues: { in: { consumers: after } } });
    return absentConsumersOf(manifest, context).map(({ queue }) => queue);
  }

  it("is known for a stream by the adapter's word", () => {
    const story = new Story();
    story.start('sink', 'in');
    const withAtEnd = (count) =>
      absentIn(story, { consumersAtStart: [['in', 1]], streamConsumersAtEnd: [['in', count]] });
    expect([withAtEnd(0), withAtEnd(1)]).to.deep.equal([['in'], []]);
  });

  it('is known for a temporary queue whose reader has no adapter', () => {
    const story = new Story();
    story
      .start('api')
      .note({ kind: 'queueDeclared', queue: 'in', detail: writeSettings({ isTemporary: true }) });
    expect(absentIn(story, { consumersAtStart: [['in', 1]] })).to.deep.equal(['in']);
  });

  it('is not excused by the kill of another instance', () => {
    const story = new Story();
    const [first, second] = [story.start('sink', 'in'), story.start('sink', 'in')];
    const absentAfter = (removed, after) =>
      absentIn(story, { consumersAtStart: [['in', 2]] }, { removed, after });
    expect([absentAfter([first], 0), absentAfter([first], 1), absentAfter([first, second], 0)]).to.deep.equal(
      [['in'], [], []],
    );
  });
});
