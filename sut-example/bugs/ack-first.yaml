extends: ../orders-service/shop.yaml
name: shipping acks before its commit
system:
  components:
    shipping: { command: node shipping-acks-first.js }
