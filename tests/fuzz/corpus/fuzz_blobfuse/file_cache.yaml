# A container, cached on disk.
allow-other: true
logging:
  type: base
  file-path: ~/logs/${USER}.log
components:
  - libfuse
  - file_cache
  - azstorage
libfuse:
  attribute-expiration-sec: 120
  uid: 1000
file_cache:
  path: $HOME/cache
  timeout-sec: 120
  max-size-mb: 4096
  high-threshold: 70
azstorage:
  type: block
  account-name: account
  account-key: "a2V5"
  endpoint: https://account.blob.core.windows.net
  mode: key
  tier: none
  container: data
  subdirectory: /train
