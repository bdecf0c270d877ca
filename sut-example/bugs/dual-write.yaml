extends: ../orders-service/shop.yaml
name: the API commits and publishes in two steps
system:
  components:
    api: { command: node api-dual-write.js }
