import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { SCRIPTED_MODEL } from '../../model/capabilities.js';
import type { LoggedEvent } from '../../session/events.js';
import { Conversation, promptOf } from '../agent/conversation.js';
import { wrap } from '../client/format.js';
import { out, type Style, showStatus, withProgress } from '../client/terminal.js';
import { shownText } from '../client/transcript.js';
import { exitOnSignals, Failure, isExiting } from '../exit.js';
import { safe } from '../safe-text.js';
import { DemoServer } from './demo-server.js';
import { type Evidence, findingsFrom } from './evidence.js';
import { type OrderStep, openShop, orderScript, type Shop, STEPS } from './shop.js';

const TITLES: Record<OrderStep, string> = {
  reserve: 'Reserve the stock',
  charge: 'Charge the card',
  ship: 'Ship the parcel',
  receipt: 'Write the receipt',
};

export async function demo(): Promise<void> {
  exitOnSignals();
  say('bold', 'An agent has an order to fill. Its server will be killed, and then its sandbox.', '');
  say(
    'dim',
    'The model is a script, and the shop is make-believe. The server, the sandboxes and the kills are real. The shop counts each request, so it will know if anything is done twice.',
    '',
  );

  const shop = await openShop();
  const server = new DemoServer(shop.host);
  const findings = findingsFrom(await new Performance(server, shop).play());

  await heading('What the records show');
  for (const { holds, claim, seen } of findings) {
    say(holds ? 'green' : 'red', claim, holds ? '  ✓ ' : '  ✗ ');
    say('dim', seen, '    ');
    await beat(350);
  }
  out.line();
  if (findings.some(({ holds }) => !holds))
    throw new Failure('The demo did not go as it should. That is a bug in Cuttle.');
  say('bold', 'Two kills, and nothing repeated. Now try: cuttle run "your task"', '');
}

class Performance {
  private readonly streamed: string[] = [];
  private readonly results: { content?: { type: string; text?: string }[]; is_error?: boolean | null }[] = [];
  private onResult: (() => void) | undefined;
  private finished: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly server: DemoServer,
    private readonly shop: Shop,
  ) {}

  async play(): Promise<Evidence> {
    const { server } = this;
    const pid = await withProgress('Starting a server', () => server.startServer());
    const id = await this.begin();

    await this.step('reserve', async (answer) => answer());

    let lengthAtKill = 0;
    await this.step('charge', async () => {
      lengthAtKill = (await logOf(server.client, id)).length;
      await server.killServer();
      await strike(
        `kill -9 ${pid}`,
        'The server is dead, in the middle of the command. The sandbox works on alone.',
      );
      const next = await withProgress('Starting another server', () => server.startServer());
      say('cyan', `A new server, pid ${next}, reads the log and rejoins the command.`, '  ↻ ');
    });

    await this.step('ship', async () => {
      const [sandbox] = await server.killSandboxes();
      await strike(
        `kill ${sandbox}`,
        'The sandbox is gone, with its disk. To run the command again would ship a second parcel, so the model is told instead:',
      );
    });

    await this.step('receipt', async (answer) => {
      say('cyan', 'It runs in a new sandbox, made from the last checkpoint.', '  ↻ ');
      answer();
    });

    await this.finished;
    return {
      ...(await recordsOf(server.client, id)),
      streamed: this.streamed,
      shopRequests: this.shop.requests,
      lengthAtKill,
    };
  }

  private async begin(): Promise<string> {
    const { client } = this.server;
    const { agents, environments, files, sessions } = client.beta;
    const agent = await agents.create({
      name: 'clerk',
      model: SCRIPTED_MODEL,
      tools: [{ type: 'agent_toolset_20260401' }],
    });
    const environment = await environments.create({ name: 'demo' });
    const script = await files.upload({ file: new File([orderScript(this.shop)], 'order.sh') });
    const { id } = await sessions.create({
      agent: agent.id,
      environment_id: environment.id,
      resources: [{ type: 'file', file_id: script.id, mount_path: '/order.sh' }],
    });
    const conversation = new Conversation(client, id, (item) => {
      if ('id' in item) this.streamed.push(item.id);
      if (item.type !== 'agent.tool_result') return;
      this.results.push(item);
      this.onResult?.();
    });
    await conversation.sendPrompt(promptOf(STEPS.map((step) => `$ ${commandFor(step)}`).join('\n')));
    this.finished = conversation.rested();
    return id;
  }

  /** `meanwhile` runs while the step's command is waiting for the shop, so that no kill depends on timing. */
  private async step(step: OrderStep, meanwhile: (answer: () => void) => Promise<void>): Promise<void> {
    const index = STEPS.indexOf(step);
    await heading(`${index + 1}/${STEPS.length}  ${TITLES[step]}`);
    say('reset', commandFor(step), '  $ ');
    const answer = await this.during(this.shop.heard(step));
    say('dim', 'The shop has the request.', '  · ');
    await beat(900);
    await meanwhile(answer);
    while (this.results.length <= index)
      await this.during(
        new Promise<void>((resolve) => {
          this.onResult = resolve;
        }),
      );
    const { content, is_error } = this.results[index] ?? {};
    say(is_error ? 'yellow' : 'green', shownText(content?.slice(0, 1)).trim(), is_error ? '  ! ' : '  ✓ ');
  }

  /** Gives up if the task ends first. */
  private during<T>(awaited: Promise<T>): Promise<T> {
    const tooSoon = this.finished.then(() => {
      throw new Failure(
        `The task ended too soon. ${shownText(this.results.at(-1)?.content)}\n\`cuttle doctor\` checks the sandbox.`,
      );
    });
    return Promise.race([awaited, tooSoon]);
  }
}

function commandFor(step: OrderStep): string {
  return `bash /mnt/session/uploads/order.sh ${step}`;
}

async function logOf(client: Anthropic, id: string): Promise<LoggedEvent[]> {
  return (await client.get<{ data: LoggedEvent[] }>(`/v1/sessions/${id}/log`)).data;
}

async function recordsOf(
  client: Anthropic,
  id: string,
): Promise<Pick<Evidence, 'log' | 'listed' | 'receipt'>> {
  const { files, sessions } = client.beta;
  const output = (await files.list({ scope_id: id })).data.find(({ downloadable }) => downloadable);
  return {
    log: await logOf(client, id),
    listed: (await sessions.events.list(id)).data.map((event) => event.id),
    receipt: output ? await (await files.download(output.id)).text() : '',
  };
}

/** Time to read, for whoever is watching. */
async function beat(milliseconds: number): Promise<void> {
  if (out.isTerminal) await sleep(milliseconds);
}

async function heading(text: string): Promise<void> {
  await beat(1200);
  showStatus();
  out.line();
  say('bold', text, '');
}

async function strike(blow: string, effect: string): Promise<void> {
  say(['red', 'bold'], blow, '  ✗ ');
  say('red', effect, '    ');
  await beat(2000);
}

function say(style: Style, text: string, mark: string): void {
  if (isExiting()) return;
  const lines = wrap(safe(text), Math.min(out.columns, 100) - mark.length - 1);
  out.line(out.paint(style, mark + lines.join(`\n${' '.repeat(mark.length)}`)));
}
