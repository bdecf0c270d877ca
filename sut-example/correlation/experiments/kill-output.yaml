# Kills Output. One replica each of six other components runs in the same process, and dies with it.
name: kill Output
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
      command: node "$WORKER" XStdDev YCurrency YStdDev Dev DBRec Cov Output
      hosts: [XStdDev, YCurrency, YStdDev, Dev, DBRec, Cov, Output]
      <<: *process
      instances: 2
workload: { file: ../generated-prices.jsonl, to: { queue: correlation.Receiver }, rate: 100/s }
lifecycle: { key: body.n, endsAt: [Output], within: 2s }
faults:
  - { kill: { component: Output }, at: 1500ms, every: 2s, times: 2 }
