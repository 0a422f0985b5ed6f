// The baseline for decoupling: the native loop, behind a sandbox that is made ready before the first model request.

import { nativeHarnessWith } from '../../dist/index.js';

const command = ': get ready';

/** The model is not shown that call, so it gets the same requests from both. */
const withoutCall = ({ groups }) => ({
  groups: groups.filter(({ reply }) => reply?.blocks[0].input?.command !== command),
});
const native = nativeHarnessWith('native', [withoutCall]);

export default {
  name: 'eager',
  async run(context) {
    const { isError, text } = await context.hands.execute('bash', { command });
    if (isError) throw new Error(text);
    await native.run(context);
  },
};
