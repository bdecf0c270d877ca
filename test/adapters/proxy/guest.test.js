import { expect } from 'chai';
import { admit } from '#dist/adapters/proxy/amqp/guest.js';

const guest = { user: 'guest', password: 'guest' };
const isRefused = (login, remoteAddress, localAddress, account) =>
  'refusal' in admit(login, { remoteAddress }, { localAddress }, account);

describe("the proxy's rule on guest", () => {
  it('takes the same addresses for loopback as RabbitMQ does', () => {
    const addresses = [
      '127.0.0.1',
      '127.9.8.7',
      '::1',
      '::ffff:127.0.0.1',
      '::ffff:192.0.2.1',
      '2001:db8::1',
    ];
    expect(addresses.filter((address) => isRefused(guest, address, '::1'))).to.deep.equal(addresses.slice(4));
  });

  it('leaves the decision to a broker that does not see loopback', () => {
    expect(isRefused(guest, '192.0.2.1', '192.0.2.2')).to.equal(false);
  });

  it('holds while the connection to the broker has no address yet', () => {
    expect(isRefused(guest, '192.0.2.1', undefined)).to.equal(true);
  });

  it("logs in for a client that knows the run's password, and for no other", () => {
    const account = { password: 'made-up', login: guest };
    const ends = [{ remoteAddress: '192.0.2.1' }, { localAddress: '127.0.0.1' }, account];
    expect(admit({ user: 'guest', password: 'made-up' }, ...ends)).to.deep.equal({ login: guest });
    expect(admit({ user: 'guest', password: 'made-u' }, ...ends)).to.have.property('refusal');
    expect(admit({ user: 'ann', password: 'made-up' }, ...ends)).to.deep.equal({});
  });
});
