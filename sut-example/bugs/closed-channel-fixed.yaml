extends: closed-channel.yaml
name: closed-channel, mended
system:
  env: { FIXED: 'yes' }
