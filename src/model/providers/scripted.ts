import { capabilitiesOf } from '../capabilities.js';
import { ModelError, type Provider } from '../model.js';
import { demoScript } from '../stand-in/demo.js';
import { streamReply } from '../stand-in/reply.js';
import type { MessagesRequest } from '../stand-in/request.js';
import { findFault } from '../stand-in/rules.js';
import { jsonBody } from './json-body.js';
import { messagesBody } from './messages-request.js';
import { ResponseBuilder } from './messages-response.js';
import { plainTarget } from './upstream.js';

/** The stand-in playing its demo, for someone who has no model key. */
export const scriptedProvider: Provider = {
  windowOf: (id) => capabilitiesOf(id).window,
  async respond(model, request, listener) {
    const { controls } = request;
    const target = { ...plainTarget(model), controls, maxTokens: controls?.max_tokens };
    const body: MessagesRequest = JSON.parse(jsonBody(messagesBody(target, request)));
    const fault = findFault(body, { contextWindow: 1_000_000 });
    if (fault) throw new ModelError('invalid_request', 'The script refused the request', { said: fault });
    const response = new ResponseBuilder(model.id, listener);
    for (const event of streamReply(body, demoScript(body))) response.push(event);
    return response.finish();
  },
};
