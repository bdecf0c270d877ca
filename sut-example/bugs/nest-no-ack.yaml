name: a NestJS microservice does not ack, as is its default
system:
  name: shop
  components:
    shipping: { command: node nest-no-ack.js, restart: 200ms }
workload:
  template: { pattern: ordered, data: { orderId: 'order-${n}' } }
  count: 20
  to: { queue: orders }
  rate: 50/s
lifecycle:
  key: body.data.orderId
  endsAt: [shipping]
  effects: ls "$EVENTSIM_SCRATCH"
  within: 1s
  drain: 3s
