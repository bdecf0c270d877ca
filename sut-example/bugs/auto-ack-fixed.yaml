extends: auto-ack.yaml
name: auto-ack, mended
system:
  env: { FIXED: 'yes' }
