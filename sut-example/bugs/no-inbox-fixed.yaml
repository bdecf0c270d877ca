extends: ../orders-service/shop.yaml
name: no-inbox, mended
