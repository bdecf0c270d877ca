import { expect } from 'chai';
import { Clients } from '#dist/adapters/proxy/clients/clients.js';

describe("the proxy's clients", () => {
  it('pass unobserved past their bound, with a warning, while known ones are still met', () => {
    const warnings = [];
    const clients = new Clients({ begin: () => ({}) }, '', (message) => warnings.push(message));
    const [first] = Array.from({ length: 2000 }, (_, n) => clients.findOrAdd(`app${n}`, 'here'));
    expect(clients.findOrAdd('late', 'here')).to.equal(undefined);
    expect(clients.findOrAdd('app0', 'here')).to.equal(first);
    expect(warnings).to.deep.equal(['late@here passes unobserved: the proxy already follows 2000 instances']);
  });
});
