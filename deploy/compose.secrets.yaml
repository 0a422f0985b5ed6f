# Takes the master key and the admin key from files, which the containers' user (1000) must be able to read.
# compose.yaml insists on its two variables, so give them any value:
#
#   CUTTLE_MASTER_KEY=unused CUTTLE_API_KEY=unused docker compose -f compose.yaml -f compose.secrets.yaml up

x-master-key: &master-key
  CUTTLE_MASTER_KEY: ""
  CUTTLE_MASTER_KEY_FILE: /run/secrets/master-key

services:
  api:
    environment:
      <<: *master-key
      CUTTLE_API_KEY: ""
      CUTTLE_API_KEY_FILE: /run/secrets/api-key
    secrets: [master-key, api-key]

  hands:
    environment: *master-key
    secrets: [master-key]

secrets:
  master-key: { file: /etc/cuttle/master-key }
  api-key: { file: /etc/cuttle/api-key }
