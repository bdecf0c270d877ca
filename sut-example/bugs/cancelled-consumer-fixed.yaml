extends: cancelled-consumer.yaml
name: cancelled-consumer, mended
system:
  env: { FIXED: 'yes' }
