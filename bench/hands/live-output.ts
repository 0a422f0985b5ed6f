import { readLogStream } from '../../test/support/log-stream.js';
import { startRig } from '../rig.js';
import { type Figure, median, percentile } from '../support/measure.js';

/** Each line is the time at which it was printed. The gaps vary, so that they do not fall in step with the server's pauses. */
const CLOCK = '$ for i in $(seq 60); do echo $EPOCHREALTIME; sleep 0.0$((RANDOM % 50 + 10)); done';
const FLOOD = '$ timeout 1 yes 0123456789012345678901234567890123456789 || true';
const FLOODS = 5;
const ECHO = '$ echo hello';

export async function liveOutput(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const [watched, unwatched] = [await rig.open(), await rig.open()];
    const reader = await readLogStream(rig.client, watched.id);
    const echoes: number[][] = [[], []];
    for (let turn = 0; turn < 60; turn++)
      for (const [index, conversation] of [watched, unwatched].entries())
        echoes[index].push((await rig.turn(conversation, ECHO)).idle);

    reader.items.length = 0;
    await rig.turn(watched, CLOCK);
    const delays = reader.outputs().flatMap(({ text, at }) =>
      text
        .trim()
        .split('\n')
        .map((printed) => at - Number(printed) * 1000),
    );

    reader.items.length = 0;
    const printedIn = async (conversation): Promise<number> =>
      Number(/from (\d+) bytes/.exec((await rig.turn(conversation, FLOOD)).text)[1]) / 1e6;
    const floods: number[][] = [[], []];
    for (let round = 0; round < FLOODS; round++)
      for (const [index, conversation] of [watched, unwatched].entries())
        floods[index].push(await printedIn(conversation));
    const rates = floods.map(median);
    const received = reader.text().length / 1000 / FLOODS;
    for (const each of [reader, watched, unwatched]) each.close();

    const [echo, plainEcho] = echoes.map((samples) => median(samples.slice(20)).toFixed(1));
    return [
      [
        'From a line being printed to a client having it',
        `${median(delays).toFixed(1)} ms (p95 ${percentile(delays, 95).toFixed(1)} ms)`,
      ],
      ['The same, for the first line of a call', `${delays[0].toFixed(1)} ms`],
      ['A turn with one `echo`, watched against unwatched', `${echo} against ${plainEcho} ms`],
      [
        'What `yes` prints, watched against unwatched',
        `${rates[0].toFixed(0)} against ${rates[1].toFixed(0)} MB a second`,
      ],
      ['What a client gets of that', `${received.toFixed(0)} kB a second`],
    ];
  } finally {
    await rig.stop();
  }
}
