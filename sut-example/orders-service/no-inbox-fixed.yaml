extends: no-inbox.yaml
name: an inbox
system:
  components:
    shipping: { command: node shipping.js }
