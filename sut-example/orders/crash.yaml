# Fails: an order that billing has acked and not yet sent dies with it. Needs Python with pika.
name: orders survive a crash
seed: 7
system:
  name: shop
  env:
    SHIPPED: ${EVENTSIM_SCRATCH}/shipped.txt
  components:
    billing: { command: python3 -B billing.py, instances: 2, restart: 200ms }
    shipping: { command: python3 -B shipping.py, restart: 200ms }
workload:
  template: { orderId: 'order-${n}', total: '${n % 90 + 10}' }
  count: 300
  to: { queue: orders }
  rate: 100/s
lifecycle:
  key: body.orderId
  endsAt: [shipping]
  effects: cat "$SHIPPED"
  within: 2s
faults:
  - kill: { component: billing, after: ack }
  - kill: { component: shipping }
    at: 1s
