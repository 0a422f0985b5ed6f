# The server, for every role: docker build -t cuttle -f deploy/Dockerfile .

# pi needs Node 22.19 or later.
ARG NODE=docker.io/library/node:22-bookworm

# The full image has a compiler, in case SQLite has no prebuilt binary for this platform.
FROM ${NODE} AS build
WORKDIR /app
COPY . .
RUN npm ci --include=dev
# The optional harnesses to include, with spaces between: --build-arg HARNESS_PACKAGES=@anthropic-ai/claude-agent-sdk
ARG HARNESS_PACKAGES=
RUN node scripts/keep-harnesses.mjs ${HARNESS_PACKAGES} && npm prune --omit=dev --ignore-scripts

FROM ${NODE}-slim
# For the jail of a harness that is a process.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends bubblewrap \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/deploy deploy
COPY --from=build /app/dist dist
RUN chmod +x dist/cli.js \
 && ln -s /app/dist/cli.js /usr/local/bin/cuttle \
 && install -d -o 1000 -g 1000 -m 700 /var/lib/cuttle /var/lib/cuttle-blobs

# Sandboxes under bubblewrap need more than a container is given.
ENV CUTTLE_HOST=0.0.0.0 CUTTLE_PORT=4747 CUTTLE_DATA_DIR=/var/lib/cuttle CUTTLE_SANDBOX=docker
USER 1000:1000
EXPOSE 4747
HEALTHCHECK --interval=10s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:' + process.env.CUTTLE_PORT + '/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["cuttle"]
CMD ["serve"]
