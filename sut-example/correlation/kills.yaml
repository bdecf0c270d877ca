# What `eventsim demo` runs: first as it stands, then with MODE: hardened.
name: correlation under kills
seed: 7
system:
  name: correlation
  env:
    MODE: fragile
    STORE: generated-prices.jsonl
    STATE: ${EVENTSIM_SCRATCH}
    WORKER: ../../dist/sut-example/correlation/main.js
  components:
    Receiver: { command: node "$WORKER" Receiver, adapter: node, instances: 1, restart: 300ms }
    XStdDev: { command: node "$WORKER" XStdDev, adapter: node, instances: 2, restart: 300ms }
    YCurrency: { command: node "$WORKER" YCurrency, adapter: node, instances: 2, restart: 300ms }
    YStdDev: { command: node "$WORKER" YStdDev, adapter: node, instances: 2, restart: 300ms }
    DevProd: { command: node "$WORKER" DevProd, adapter: node, instances: 1, restart: 300ms }
    Dev: { command: node "$WORKER" Dev, adapter: node, instances: 2, restart: 300ms }
    Compare: { command: node "$WORKER" Compare, adapter: node, instances: 1, restart: 300ms }
    DBRec: { command: node "$WORKER" DBRec, adapter: node, instances: 2, restart: 300ms }
    Cov: { command: node "$WORKER" Cov, adapter: node, instances: 2, restart: 300ms }
    Corr: { command: node "$WORKER" Corr, adapter: node, instances: 1, restart: 300ms }
    Output: { command: node "$WORKER" Output, adapter: node, instances: 2, restart: 300ms }
workload:
  file: generated-prices.jsonl # a made-up random walk, not market data
  to: { queue: correlation.Receiver }
  count: 500
  rate: 100/s
lifecycle:
  key: body.n
  endsAt: [Output]
  valid: body.r == null || (body.r > -1.000000001 && body.r < 1.000000001)
  within: 3s
faults:
  - kill: { component: YCurrency, after: ack }
  - kill: { component: DevProd, after: deliver }
  - kill: { component: Corr, after: publish }
expect:
  - lifecycles.lost == 0
