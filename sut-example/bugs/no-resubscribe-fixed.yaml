extends: no-resubscribe.yaml
name: no-resubscribe, mended
system:
  env: { FIXED: 'yes' }
