extends: ../orders-service/shop.yaml
name: shipping inserts a row for each delivery
system:
  components:
    shipping: { command: node shipping-no-inbox.js }
