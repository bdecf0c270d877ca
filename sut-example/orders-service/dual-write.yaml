extends: shop.yaml
name: a dual write
system:
  components:
    api: { command: node api-dual-write.js }
faults:
  - kill: { component: api, after: commit }
