extends: transient.yaml
name: transient, mended
system:
  env: { FIXED: 'yes' }
