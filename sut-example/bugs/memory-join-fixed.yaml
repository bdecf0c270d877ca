extends: memory-join.yaml
name: memory-join, mended
system:
  env: { FIXED: 'yes' }
