# The fragile example with traffic of its own, under a gentle fault: `eventsim console live.yaml`.
name: the example, live
system:
  name: correlation
  setup: touch "$STORE"
  env:
    MODE: fragile
    STORE: ${EVENTSIM_SCRATCH}/prices.jsonl
    STATE: ${EVENTSIM_SCRATCH}
    DIST: ../../dist/sut-example/correlation
  components:
    Ticker: { command: node "$DIST/ticker.js", job: true, <<: &worker { adapter: node, restart: 2s } }
    Receiver: { command: node "$DIST/main.js" Receiver, <<: *worker }
    XStdDev: { command: node "$DIST/main.js" XStdDev, <<: *worker }
    YCurrency: { command: node "$DIST/main.js" YCurrency, <<: *worker, instances: 2 }
    YStdDev: { command: node "$DIST/main.js" YStdDev, <<: *worker }
    DevProd: { command: node "$DIST/main.js" DevProd, <<: *worker }
    Dev: { command: node "$DIST/main.js" Dev, <<: *worker }
    Compare: { command: node "$DIST/main.js" Compare, <<: *worker }
    DBRec: { command: node "$DIST/main.js" DBRec, <<: *worker }
    Cov: { command: node "$DIST/main.js" Cov, <<: *worker }
    Corr: { command: node "$DIST/main.js" Corr, <<: *worker }
    Output: { command: node "$DIST/main.js" Output, <<: *worker, instances: 2 }
duration: 1min
lifecycle: { key: body.n, endsAt: [Output], within: 3s }
constraints:
  YCurrency: instances >= 2
  system: { holds: queueDepth < 100, grace: 2s }
faults:
  - drop: { from: YStdDev, to: DevProd, percent: 5 }
    at: 10s
    for: 5s
    every: 45s
