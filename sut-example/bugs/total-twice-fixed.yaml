extends: total-twice.yaml
name: total-twice, mended
system:
  env: { FIXED: 'yes' }
