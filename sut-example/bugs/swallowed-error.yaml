extends: ../orders-service/shop.yaml
name: shipping acks after a failed write
system:
  components:
    shipping: { command: node shipping-swallows.js }
