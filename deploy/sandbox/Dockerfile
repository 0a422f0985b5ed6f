# The default image for Docker sandboxes: docker build -t cuttle-sandbox deploy/sandbox
# Cuttle copies its runner into each container, so an upgrade needs no new image.

ARG BASE=docker.io/library/node:22-bookworm-slim
FROM ${BASE}

COPY apt-packages.txt python-packages.txt install-python-packages.sh /tmp/recipe/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(sed 's/#.*//' /tmp/recipe/apt-packages.txt) \
 && sh /tmp/recipe/install-python-packages.sh \
 && rm -rf /var/lib/apt/lists/* /tmp/recipe

# Sandboxes run as uid 1000, which Node's images give to a user of their own.
RUN if id node >/dev/null 2>&1; then userdel --remove node; fi \
 && useradd --uid 1000 --user-group --no-create-home --home-dir /home/agent --shell /bin/bash agent
