name: acknowledged notices, while drivers crash
system:
  name: traffic
  components:
    driver: { command: node driver.js, instances: 3, restart: 200ms, env: { ACKS: 'yes' } }
workload:
  template: { jam: 'jam-${n}' }
  count: 1200
  to: { queue: notices }
  rate: 120/s
lifecycle:
  key: body.jam
  endsAt: [driver]
  effects: cat "$EVENTSIM_SCRATCH/shown.txt"
  within: 2s
faults:
  - kill: { component: driver }
    at: 500ms
    every: 1s
