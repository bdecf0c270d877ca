extends: dual-write.yaml
name: an outbox
system:
  components:
    api: { command: node api.js }
