extends: sigterm.yaml
name: sigterm, mended
system:
  env: { FIXED: 'yes' }
