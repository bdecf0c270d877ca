import { expect } from 'chai';
import { Leases } from '#dist/adapters/core/leases.js';

describe('leases', () => {
  const issued = (issuedAtMs) => ({ id: 'drop#1', issuedAtMs, leaseMs: 10_000 });

  it('count from when the command was issued, and are renewed by a later one', () => {
    const leases = new Leases(0);
    expect([leases.grant(issued(1000), 4000), leases.grant(issued(5000), 5000)]).to.deep.equal([
      7000, 10_000,
    ]);
  });

  it('are not renewed by a replay, or by an earlier command', () => {
    const leases = new Leases(0);
    leases.grant(issued(2000), 2000);
    expect([leases.grant(issued(2000), 3000), leases.grant(issued(1000), 3000)]).to.deep.equal([
      undefined,
      undefined,
    ]);
  });

  it('are not given after healing, or for a command from before the adapter started', () => {
    const healed = new Leases(0);
    healed.end('drop#1');
    expect([healed.grant(issued(1000), 1000), new Leases(2000).grant(issued(1000), 3000)]).to.deep.equal([
      undefined,
      undefined,
    ]);
  });
});
