import type { Config } from '../../config/config.js';
import type { Settings } from '../../config/settings.js';
import type { Harness, HarnessContext } from '../../harness/harness.js';
import { resolveModel, SCRIPTED_MODEL } from '../../model/capabilities.js';
import { loadHarnesses, openJails } from '../../server/extensions.js';
import { type Check, check } from './check.js';

const FIX = 'Correct its entry in the config file, or the program: see docs/reference/extending/protocol.md.';

/** Starts each program in its jail, and ends it at its first call. */
export async function checkPrograms(settings: Settings, config: Config): Promise<Check[]> {
  const jails = openJails(settings, config);
  const checks: Check[] = [];
  for (const [name, program] of Object.entries(config.harnesses)) {
    const examine = async (): Promise<string> => {
      const loaded = await loadHarnesses(settings, { harnesses: { [name]: program } }, jails);
      for (const harness of loaded) if (harness.name === name) await runToFirstCall(harness);
      return `${name} starts in its jail, and speaks the protocol`;
    };
    checks.push(await check('harness', FIX, examine));
  }
  await jails.close();
  return checks;
}

async function runToFirstCall(harness: Harness): Promise<void> {
  const called = new AbortController();
  const stop = (): never => {
    called.abort();
    throw called.signal.reason;
  };
  const context: HarnessContext = {
    session: {
      id: 'sesn_doctor',
      agent: {
        type: 'agent',
        id: 'agent_doctor',
        version: 1,
        name: 'doctor',
        description: null,
        model: resolveModel({ id: SCRIPTED_MODEL }),
        system: null,
        tools: [],
        mcp_servers: [],
        skills: [],
        multiagent: null,
        execution_identity: { type: 'service_account' },
        metadata: {},
      },
      getEvents: stop,
      recentEvents: stop,
      findEvents: stop,
      emitEvent: stop,
    },
    hands: { tools: [], instructions: '', execute: stop },
    model: { window: 200_000, respond: stop, aside: stop },
    signal: called.signal,
  };
  await harness.run(context).catch((error: unknown) => called.signal.aborted || Promise.reject(error));
}
