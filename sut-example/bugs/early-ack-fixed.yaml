extends: early-ack.yaml
name: early-ack, mended
system:
  env: { FIXED: 'yes' }
