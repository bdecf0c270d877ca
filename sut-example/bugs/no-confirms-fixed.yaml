extends: no-confirms.yaml
name: no-confirms, mended
system:
  env: { FIXED: 'yes' }
