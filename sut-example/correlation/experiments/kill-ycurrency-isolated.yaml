# Kills YCurrency, which has processes of its own here, so no other component dies with it.
name: kill YCurrency in a process of its own
seed: 7
system:
  name: correlation
  env:
    STORE: ../generated-prices.jsonl
    STATE: ${EVENTSIM_SCRATCH}
    WORKER: ../../../dist/sut-example/correlation/shared.js
  components:
    Receiver:
      command: node "$WORKER" Receiver
      <<: &process { adapter: own, restart: 300ms }
    joins:
      command: node "$WORKER" DevProd Compare Corr
      hosts: [DevProd, Compare, Corr]
      <<: *process
    workers:
      command: node "$WORKER" XStdDev YStdDev Dev DBRec Cov Output
      hosts: [XStdDev, YStdDev, Dev, DBRec, Cov, Output]
      <<: *process
      instances: 2
    YCurrency:
      command: node "$WORKER" YCurrency
      <<: *process
      instances: 2
workload: { file: ../generated-prices.jsonl, to: { queue: correlation.Receiver }, rate: 100/s }
lifecycle: { key: body.n, endsAt: [Output], within: 2s }
faults:
  - { kill: { component: YCurrency }, at: 1500ms, every: 2s, times: 2 }
