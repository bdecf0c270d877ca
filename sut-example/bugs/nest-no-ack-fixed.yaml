extends: nest-no-ack.yaml
name: nest-no-ack, mended
system:
  env: { FIXED: 'yes' }
