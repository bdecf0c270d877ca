extends: two-faults.yaml
name: two-faults, mended
system:
  env: { FIXED: 'yes' }
