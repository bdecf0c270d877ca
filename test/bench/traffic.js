// The sidecar under other kinds of traffic, after enough messages on one connection to fill each of its bounded maps.
import { randomBytes } from 'node:crypto';
import { freshBroker } from '../support/broker.js';
import { messagesPerSecond, withPair } from './pair.js';
import { startProxy, stopProxies, withObservations } from './proxies.js';
import { byTurns, spread } from './turns.js';

/** The proxy remembers this many traces, and as many publishes that the broker may yet return. */
const toFill = 100_000;

const traceparent = () => `00-${randomBytes(16).toString('hex')}-00f067aa0ba902b7-01`;

const kinds = {
  proxyWithTraceparentVsDirect: {
    before: toFill,
    options: () => ({ headers: { traceparent: traceparent() } }),
  },
  proxyWithMandatoryVsDirect: { before: toFill, options: () => ({ mandatory: true }) },
  proxyWithConfirmsVsDirect: { before: 20_000, confirms: true },
  proxyWith100kBVsDirect: { before: 2000, count: 2000, bytes: 100_000 },
  // While its first delivery is unsettled, the proxy can merge none of a consumer's acks.
  proxyWithUnmergedAcksVsDirect: { before: 20_000, skipsFirst: true },
};

function ratios(direct, proxied, takeObservations, { before, count = 10_000, ...kind }) {
  const withSide = (url, queue, use) =>
    withPair(
      url,
      (...pair) => use((messages) => messagesPerSecond(...pair, { ...kind, queue, count: messages })),
      { ...kind, queue },
    );
  return withSide(direct, 'direct', (sendDirectly) =>
    withSide(proxied, 'proxied', async (send) => {
      const observed = async (messages) => {
        const rate = await send(messages);
        await takeObservations((kind.confirms ? 4 : 3) * messages - Number(kind.skipsFirst ?? 0));
        return rate;
      };
      await observed(before);
      const samples = await byTurns({ direct: () => sendDirectly(count), proxied: () => observed(count) }, 7);
      return spread(samples.map((sample) => sample.proxied / sample.direct));
    }),
  );
}

export default async function otherTraffic() {
  try {
    const direct = await freshBroker();
    const proxied = await startProxy(direct);
    return await withObservations(direct, async (take) => {
      const results = {};
      for (const [name, kind] of Object.entries(kinds))
        results[name] = await ratios(direct, proxied, take, kind);
      return results;
    });
  } finally {
    await stopProxies();
  }
}
