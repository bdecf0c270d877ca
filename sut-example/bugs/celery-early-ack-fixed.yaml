extends: celery-early-ack.yaml
name: celery-early-ack, mended
system:
  env: { FIXED: 'yes' }
