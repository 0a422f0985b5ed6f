# A cluster on one machine, with Docker sandboxes. See docs/reference/server/deploying.md.

name: cuttle

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    # The optional harnesses to include. They need compose.jail.yaml too.
    args: [HARNESS_PACKAGES]
  init: true
  restart: unless-stopped
  # A node drains for up to 25 seconds.
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: { condition: service_healthy }

x-database: &database
  CUTTLE_DATABASE_URL: postgres://cuttle:${POSTGRES_PASSWORD:?Set it to the output of openssl rand -hex 24}@postgres/cuttle

x-trusted: &trusted
  <<: *database
  CUTTLE_MASTER_KEY: ${CUTTLE_MASTER_KEY:?Set it to the output of openssl rand -base64 32}
  CUTTLE_BLOB_URL: file:///var/lib/cuttle-blobs

# Each of these is passed on if it is set, in .env or in your shell. See docs/reference/server/models.md.
x-models: &models
  CUTTLE_MODEL_API_KEY:
  CUTTLE_MODEL_BASE_URL:
  CUTTLE_MODEL_WORKSPACE_ID:
  ANTHROPIC_API_KEY:
  ANTHROPIC_WORKSPACE_ID:
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  AZURE_OPENAI_API_KEY:
  AZURE_API_KEY:
  AZURE_OPENAI_ENDPOINT:
  GEMINI_API_KEY:
  GOOGLE_API_KEY:
  GOOGLE_GENERATIVE_AI_API_KEY:
  GOOGLE_GEMINI_BASE_URL:
  DEEPSEEK_API_KEY:
  MISTRAL_API_KEY:
  XAI_API_KEY:
  GROQ_API_KEY:
  GROQ_BASE_URL:
  OPENROUTER_API_KEY:
  OLLAMA_HOST:

services:
  api:
    <<: *node
    environment:
      <<: [*trusted, *models]
      CUTTLE_ROLES: api
      CUTTLE_TRUSTED_PROXIES:
      CUTTLE_API_KEY: ${CUTTLE_API_KEY:?Set it to the output of openssl rand -hex 24}
    ports: ["127.0.0.1:4747:4747"]
    volumes: [blobs:/var/lib/cuttle-blobs]

  harness:
    <<: *node
    environment:
      <<: *database
      CUTTLE_ROLES: harness
    deploy: { replicas: 2 }

  hands:
    <<: *node
    environment:
      <<: *trusted
      CUTTLE_ROLES: hands
    # Whoever can use the engine's socket is root on its machine. No sandbox is given it.
    group_add: ["${DOCKER_GID:-0}"]
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      - blobs:/var/lib/cuttle-blobs
      - hands:/var/lib/cuttle
    depends_on:
      postgres: { condition: service_healthy }
      sandbox-image: { condition: service_completed_successfully }

  # Only builds the image that sandboxes are made from.
  sandbox-image:
    build: sandbox
    image: cuttle-sandbox
    pull_policy: build
    command: ["true"]
    network_mode: none

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: cuttle
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=cuttle]
      interval: 2s
      retries: 30

volumes:
  blobs:
  hands:
  postgres:
