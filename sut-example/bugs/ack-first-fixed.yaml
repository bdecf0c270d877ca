extends: ../orders-service/shop.yaml
name: ack-first, mended
