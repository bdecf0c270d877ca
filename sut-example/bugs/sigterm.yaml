name: shipping rejects the work that a deployment cuts short
system:
  name: shop
  components:
    billing: { command: python3 -B billing.py, restart: 200ms }
    shipping: { command: node sigterm.js, restart: 200ms }
workload:
  template: { orderId: 'order-${n}' }
  count: 20
  to: { queue: orders }
  rate: 50/s
lifecycle:
  key: body.orderId
  endsAt: [shipping]
  effects: ls "$EVENTSIM_SCRATCH"
  within: 1s
  drain: 3s
