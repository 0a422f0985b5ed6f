#!/usr/bin/env bash
# Installs Cuttle outside the checkout, from `npm pack` and from a git URL, and has each
# compile a strict TypeScript program and run a turn with a bash call.
# It uses whichever Node is on the PATH. The git install is of HEAD.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$work"' EXIT

try() {
  echo "== Node $(node --version): npm install $2"
  mkdir "$work/$1" && cd "$work/$1"
  echo '{ "private": true, "type": "module", "allowScripts": { "better-sqlite3": true } }' > package.json
  npm install --no-audit --no-fund "$2" @anthropic-ai/sdk @types/node@20
  echo "Installed: $(du -sm node_modules | cut -f1) MB, of which Cuttle itself is $(du -sm node_modules/cuttle | cut -f1) MB"
  cp "$checkout/test/harness/modules/typed-program.ts" .
  "$checkout/node_modules/.bin/tsc" --strict --noEmit --module nodenext --target es2022 typed-program.ts

  mkfifo banner
  env -i PATH="$PATH" CUTTLE_API_KEY=install-check CUTTLE_DATA_DIR="$PWD/data" CUTTLE_PORT=0 \
    node_modules/.bin/cuttle serve > banner &
  server=$!
  exec 3< banner
  read -r -t 60 first <&3

  env -i PATH="$PATH" URL="${first##* }" node --input-type=module <<'PROGRAM'
import assert from 'node:assert';
import Anthropic from '@anthropic-ai/sdk';
import { startStandIn } from 'cuttle/testing';

await (await startStandIn()).close();
const { beta } = new Anthropic({ baseURL: process.env.URL, apiKey: 'install-check' });
const agent = await beta.agents.create({ name: 'a', model: 'scripted', tools: [{ type: 'agent_toolset_20260401' }] });
const environment = await beta.environments.create({ name: 'e' });
const { id } = await beta.sessions.create({ agent: agent.id, environment_id: environment.id });
const stream = await beta.sessions.events.stream(id);
const text = '$ echo $((6 * 7)) $PWD $(node --version)';
await beta.sessions.events.send(id, { events: [{ type: 'user.message', content: [{ type: 'text', text }] }] });
let output;
for await (const event of stream) {
  if (event.type === 'agent.tool_result') output = event.content[0].text;
  if (event.type === 'session.status_idle') break;
}
await beta.sessions.delete(id);
assert.equal(output, `42 /workspace ${process.version}`);
console.log(`ok: ${output}`);
PROGRAM

  kill "$server" && wait "$server"
  server=
}

(cd "$checkout" && npm pack --silent --pack-destination "$work" > /dev/null)
try packed "$(echo "$work"/cuttle-*.tgz)"
try git "git+file://$checkout"
