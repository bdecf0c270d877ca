name: billing adds a repeated order to its total
system:
  name: shop
  components:
    billing: { command: node total-twice.js, restart: 200ms }
    shipping: { command: python3 -B shipping.py, restart: 200ms }
workload:
  template: { orderId: 'order-${n}', price: 30 }
  count: 20
  to: { queue: orders }
  rate: 50/s
lifecycle:
  key: body.orderId
  endsAt: [shipping]
  effects: ls "$EVENTSIM_SCRATCH"
  within: 1s
  drain: 3s
