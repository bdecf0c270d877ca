extends: three-bugs.yaml
name: three-bugs, mended
system:
  env: { FIXED: 'yes' }
