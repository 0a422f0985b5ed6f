// The model, as a program may use it, whether over the protocol or at the model address.

import { type ModelResponse, toolUses } from '../../model/model.js';
import type { HarnessContext, Model } from '../harness.js';
import { withoutOwnUrls } from '../jail/media-urls.js';

/** The runtime limits only rounds of tool use. `stop` is called when more than `limit` responses in a row begin none. */
export function guardedModel({ model, session }: HarnessContext, limit: number, stop: () => void): Model {
  let inARow = 0;
  const counted = (response: ModelResponse, beginsRound: boolean): ModelResponse => {
    inARow = beginsRound ? 0 : inARow + 1;
    if (inARow > limit) stop();
    return response;
  };
  return {
    get window() {
      return model.window;
    },

    async respond(given, options) {
      const request = typeof given === 'object' ? withoutOwnUrls(given, session.recentEvents()) : given;
      const response = await model.respond(request, options);
      return counted(response, toolUses(response).length > 0);
    },

    async aside(given, options) {
      return counted(await model.aside(withoutOwnUrls(given, session.recentEvents()), options), false);
    },
  };
}
