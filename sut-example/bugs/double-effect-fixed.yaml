extends: double-effect.yaml
name: double-effect, mended
system:
  env: { FIXED: 'yes' }
