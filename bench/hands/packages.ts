import { reachingMirrors } from '../../test/packages/mirrors.js';
import { startRig } from '../rig.js';
import { againstFloor, type Figure, median } from '../support/measure.js';

const ROUNDS = 15;

/** From a new session's first message to the answer after its first command. The floor is a sandbox with no packages, and no spare. */
export async function packages(): Promise<Figure[]> {
  const rig = await startRig(reachingMirrors(), { sandboxes: { spares: 0 } });
  const firstCommand = async (command: string, params = {}): Promise<number> => {
    const conversation = await rig.open(params);
    const { output } = await rig.turn(conversation, `$ ${command}`);
    conversation.close();
    await rig.client.beta.sessions.delete(conversation.id);
    return output;
  };
  const measure = async (manager: string, names: string[], program: string): Promise<Figure[]> => {
    const config = { type: 'cloud' as const, packages: { [manager]: names } };
    const { id } = await rig.client.beta.environments.create({ name: manager, config });
    const withPackages = () => firstCommand(`type ${program}`, { environment_id: id });
    const first = await withPackages();
    const [cached, empty] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      empty.push(await firstCommand('type bash'));
      cached.push(await withPackages());
    }
    return [
      [`The first sandbox with ${manager} packages (${names.join(', ')})`, `${(first / 1000).toFixed(1)} s`],
      ['Later ones, against an empty sandbox', againstFloor(median(cached), empty)],
    ];
  };
  try {
    const figures = await measure('npm', ['typescript@5', 'lodash'], 'tsc');
    return [...figures, ...(await measure('apt', ['hello', 'cowsay'], 'hello'))];
  } finally {
    await rig.stop();
  }
}
