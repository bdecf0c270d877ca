extends: junk-crash.yaml
name: junk-crash, mended
system:
  env: { FIXED: 'yes' }
