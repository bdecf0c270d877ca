extends: stale-join.yaml
name: stale-join, mended
system:
  env: { FIXED: 'yes' }
