import { expect } from 'chai';
import { writeSettings } from '#dist/rabbitmq/model/queue-settings.js';
import { Story } from '../support/story.js';

describe('the messages for a queue whose consumer has gone', () => {
  const [overflow, waiting] = ['overflow', 'no consumer'];

  /** Sends five messages, and returns the cause of each one's loss. */
  function causesWith(settings, depth) {
    const story = new Story();
    const sink = story.start('sink', 'in');
    sink.note({ kind: 'queueDeclared', queue: 'in', detail: writeSettings(settings) });
    sink.handle(story.emit('first'));
    sink.ending = 'clean';
    const keys = ['a', 'b', 'c', 'd', 'e'];
    for (const key of keys) story.workload.send('in', [key]);
    const outcomes = story.judge({ queues: { in: { depth } } });
    return keys.map((key) => outcomes[key].split(': ')[1]);
  }

  it('have overflowed if later ones fill it', () => {
    for (const limit of [{ maxLength: 2 }, { maxBytes: 200 }])
      expect(causesWith(limit, 2)).to.deep.equal([overflow, overflow, overflow, waiting, waiting]);
  });

  it('have overflowed if earlier ones fill it, and it refuses more', () => {
    const causes = causesWith({ maxLength: 2, overflow: 'reject-publish' }, 2);
    expect(causes).to.deep.equal([waiting, waiting, overflow, overflow, overflow]);
  });

  it('all wait for a consumer if it has room for them', () => {
    for (const limit of [{ maxLength: 5 }, {}])
      expect(causesWith(limit, 5)).to.deep.equal(Array(5).fill(waiting));
  });
});
