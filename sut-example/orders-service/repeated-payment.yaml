extends: shop.yaml
name: a repeated payment
system:
  components:
    billing: { command: node billing-no-key.js }
faults:
  - delayReply: { component: billing, dependency: payments, by: 2500ms }
