name: the shop
system:
  name: shop
  setup: node setup.js
  dependencies:
    db: { url: 'postgres://shop@127.0.0.1:15432/postgres', env: DATABASE_URL }
    payments: { url: 'http://127.0.0.1:18081', env: PAYMENTS_URL }
  components:
    api: { command: node api.js, ready: { log: listening }, restart: 200ms }
    shipping: { command: node shipping.js, restart: 200ms }
    billing: { command: node billing.js, restart: 200ms }
    payments: { command: node payments.js, ready: { log: listening }, adapter: none }
workload:
  template: { orderId: 'order-${n}', total: 10 }
  count: 40
  rate: 20/s
  retry: { times: 10, after: 300ms }
  to: { http: 'http://127.0.0.1:18080/orders' }
lifecycle:
  key: body.orderId
  accepted: { dependency: db, table: orders }
  endsAt:
    - { component: shipping, effects: { dependency: db, table: shipments } }
    - { component: billing, effects: { dependency: payments, method: POST, path: /charges } }
  within: 3s
