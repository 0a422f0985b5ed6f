# An environment, two agents and a deployment that runs them every night.
#
#   cuttle apply -f examples/nightly-review.yaml --dry-run
#   cuttle apply -f examples/nightly-review.yaml
#
# The model "scripted" needs no key. For real work, name one such as claude-sonnet-5-6.

type: environment
name: review
config:
  type: cloud
  networking:
    type: limited
    allowed_hosts: [github.com]
---
type: agent
name: checker
model: scripted
system: You run the commands that you are given, and report what failed.
tools:
  - type: agent_toolset_20260401
---
type: agent
name: reviewer
model: scripted
system: |
  You review the day's changes.
  Have the checker run the tests, and write what you find to /mnt/session/outputs/review.md.
tools:
  - type: agent_toolset_20260401
multiagent:
  type: coordinator
  agents: [checker]
---
type: deployment
name: nightly-review
agent: reviewer
environment: review
schedule:
  type: cron
  expression: 0 2 * * *
  timezone: UTC
initial_events:
  - type: user.message
    content:
      - type: text
        text: Review what changed since yesterday.
