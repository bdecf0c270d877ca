extends: ../orders-service/shop.yaml
name: dual-write, mended
