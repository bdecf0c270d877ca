extends: shop.yaml
name: a swallowed error
system:
  components:
    shipping: { command: node shipping-swallows.js }
faults:
  - failCall: { component: shipping, dependency: db, error: deadlock, count: 2 }
