name: billing joins an order with a stale rate
system:
  name: shop
  components:
    billing: { command: node stale-join.js, restart: 200ms }
    shipping: { command: python3 -B shipping.py, restart: 200ms }
workload:
  template: { orderId: 'order-${n}', period: '${(n - 1) / 4}', newRate: '${n % 4 == 1 ? 100 + 7 * n : 0}' }
  count: 20
  to: { queue: orders }
  rate: 50/s
lifecycle:
  key: body.orderId
  endsAt: [shipping]
  effects: ls "$EVENTSIM_SCRATCH"
  within: 1s
  drain: 3s
