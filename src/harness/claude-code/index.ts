import { latestTurn } from '../../session/events.js';
import { answerCalls, wantsMore } from '../answer-calls.js';
import type { Harness } from '../harness.js';
import { checkInstalled } from './package.js';

/**
 * Claude Code runs the loop, in a process that starts from the log. Whenever the log comes to hold
 * something that the process cannot be told, it is ended, and the next one starts from there.
 */
export const claudeCodeHarness: Harness = {
  name: 'claude-code',
  checkMetadata: checkInstalled,

  async run(context) {
    checkInstalled();
    const { runProcess } = await import('./process.js');
    for (;;) {
      const turn = latestTurn(context.session.recentEvents());
      const response = turn.findLast((event) => event.type === 'model.response')?.response;
      if (response && !wantsMore(response)) return;
      if (response) await answerCalls(context, response);
      await runProcess(context);
    }
  },
};
