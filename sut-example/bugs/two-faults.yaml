name: shipping trusts the redelivered flag
system:
  name: shop
  components:
    billing: { command: python3 -B billing.py, restart: 200ms }
    shipping: { command: node two-faults.js, restart: 200ms }
workload:
  template: { orderId: 'order-${n}' }
  count: 20
  to: { queue: orders }
  rate: 50/s
lifecycle:
  key: body.orderId
  endsAt: [shipping]
  effects: cat "$EVENTSIM_SCRATCH/parcels.txt"
  within: 1s
  drain: 3s
expect:
  - lifecycles.lost == 0
  - effects.doubled == 0
# It is meant to run as one instance.
explore:
  skip: [secondInstance]
