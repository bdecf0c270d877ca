extends: check-then-act.yaml
name: check-then-act, mended
system:
  env: { FIXED: 'yes' }
