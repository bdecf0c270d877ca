extends: repeated-payment.yaml
name: an idempotency key
system:
  components:
    billing: { command: node billing.js }
