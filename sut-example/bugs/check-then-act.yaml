name: two instances of shipping both find an order new
system:
  name: shop
  components:
    billing: { command: python3 -B billing.py, restart: 200ms }
    shipping: { command: node check-then-act.js, restart: 200ms }
workload:
  template: { orderId: 'order-${n}' }
  count: 20
  to: { queue: orders }
  rate: 50/s
lifecycle:
  key: body.orderId
  endsAt: [shipping]
  effects: ls "$EVENTSIM_SCRATCH" | cut -d . -f 1
  within: 1s
  drain: 3s
