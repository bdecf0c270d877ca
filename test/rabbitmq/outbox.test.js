import { expect } from 'chai';
import { Outbox } from '#dist/rabbitmq/client/outbox.js';

describe('the outbox', () => {
  function setUp(maxBytes) {
    const [outbox, done] = [new Outbox(maxBytes), []];
    const send = (...names) =>
      names.forEach((name) =>
        outbox.send({ body: Buffer.from(name), onDone: (sent) => done.push([name, sent]) }),
      );
    const connect = () => {
      const published = [];
      outbox.use({
        publish: (_exchange, _key, body, _options, confirm) =>
          published.push({ name: String(body), confirm }),
      });
      return published;
    };
    return { done, send, connect };
  }

  it('sends again, in order, what the last connection did not confirm', () => {
    const { done, send, connect } = setUp(100);
    const first = connect();
    send('a', 'b', 'c');
    first[1].confirm(null);
    expect(connect().map(({ name }) => name)).to.deep.equal(['a', 'c']);
    expect(done).to.deep.equal([['b', true]]);
  });

  it('keeps the order of a long backlog across a new connection', () => {
    const { send, connect } = setUp(1000);
    const names = Array.from({ length: 100 }, (_, n) => String(n));
    const first = connect();
    send(...names.slice(0, 60));
    for (const { confirm } of first.slice(0, 10)) confirm(null);
    send(...names.slice(60));
    const second = connect();
    for (const { confirm } of second) confirm(null);
    expect(second.map(({ name }) => name)).to.deep.equal(names.slice(10));
  });

  it('gives up the oldest past its bound', () => {
    const { done, send, connect } = setUp(2);
    send('a', 'b', 'c');
    expect(done).to.deep.equal([['a', false]]);
    expect(connect().map(({ name }) => name)).to.deep.equal(['b', 'c']);
  });
});
