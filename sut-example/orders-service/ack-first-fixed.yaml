extends: ack-first.yaml
name: an ack after the commit
system:
  components:
    shipping: { command: node shipping.js }
