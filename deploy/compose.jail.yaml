# Lets the harness nodes run harnesses that are processes, such as Claude Code. See docs/reference/server/deploying.md.
#
#   docker compose -f compose.yaml -f compose.jail.yaml up -d --build

services:
  harness:
    # They still run as an ordinary user, with no capabilities.
    security_opt:
      # The engine's own profiles forbid the user namespace and the mounts that a jail is made of.
      - seccomp=unconfined
      - apparmor=unconfined
      # A jail has a /proc of its own, which Linux refuses while parts of the container's are covered.
      - systempaths=unconfined
