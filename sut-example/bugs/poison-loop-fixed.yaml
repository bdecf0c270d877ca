extends: poison-loop.yaml
name: poison-loop, mended
system:
  env: { FIXED: 'yes' }
