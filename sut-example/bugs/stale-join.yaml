name: pricing joins an order with whichever price came last
system:
  name: shop
  components:
    billing: { command: node stale-join.js billing, restart: 200ms }
    pricing: { command: node stale-join.js pricing, restart: 200ms }
    shipping: { command: python3 -B shipping.py, restart: 200ms }
workload:
  template: { orderId: 'order-${n}', price: '${n * 7}' }
  count: 20
  to: { queue: orders }
  rate: 50/s
lifecycle:
  key: body.orderId
  endsAt: [shipping]
  effects: ls "$EVENTSIM_SCRATCH"
  within: 1s
  drain: 3s
