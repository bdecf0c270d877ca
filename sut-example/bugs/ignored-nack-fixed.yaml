extends: ignored-nack.yaml
name: ignored-nack, mended
system:
  env: { FIXED: 'yes' }
