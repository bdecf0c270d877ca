extends: shop.yaml
name: an ack before the commit
system:
  components:
    shipping: { command: node shipping-acks-first.js }
faults:
  - kill: { component: shipping, after: ack }
