extends: shop.yaml
name: no inbox
system:
  components:
    shipping: { command: node shipping-no-inbox.js }
faults:
  - loseReply: { component: shipping, dependency: db }
