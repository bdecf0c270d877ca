extends: swallowed-error.yaml
name: a nack after an error
system:
  components:
    shipping: { command: node shipping.js }
