import { expect } from 'chai';
import { redact, rememberPassword } from '#dist/base/secrets.js';

describe('passwords', () => {
  it('are hidden in any address, and alone once known', () => {
    expect(redact('to amqps://me:p@ss/w@host/v, and http://host:80/a')).to.equal(
      'to amqps://me:***@host/v, and http://host:80/a',
    );
    rememberPassword('amqp://me:hunter%32@host');
    expect(redact('tried hunter2')).to.equal('tried ***');
  });
});
