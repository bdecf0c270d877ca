extends: ../orders-service/shop.yaml
name: swallowed-error, mended
