import { upstream } from '../support/upstream.js';

/**
 * Stands between Cuttle and llama-server for one test. It passes each response on as it comes, and keeps it beside
 * llama-server's own account of the work. It changes no request, unless it is asked to force a call.
 */
export async function startRelay(llama, protocol) {
  const exchanges = [];
  /** The answers to Cuttle's questions about the model, by path. */
  const lookups = {};
  let forced: object | undefined;

  const { url } = await upstream(
    async (request, response) => {
      const left = new AbortController();
      response.on('close', () => left.abort());
      try {
        await (request.method === 'GET' ? lookUp : exchange)(request, response, left.signal);
      } catch (error) {
        if (left.signal.aborted) return;
        response.destroy();
        throw error;
      }
    },
    { host: '127.0.0.1', tls: false },
  );

  async function lookUp({ url: path }, response, signal) {
    const { last, ...passed } = await pass(await llama.ask(path, { signal }), response);
    lookups[path] = passed;
    response.end(last);
  }

  async function exchange({ url: path, body: sent }, response, signal) {
    const body = forced ? JSON.stringify(protocol.forcing(JSON.parse(sent), forced)) : sent;
    forced = undefined;
    const before = await llama.totals();
    const answer = await llama.ask(path, { method: 'POST', body, signal });
    const { last, ...passed } = await pass(answer, response);
    exchanges.push({ ...passed, ...(answer.ok && (await llama.workSince(before))) });
    response.end(last);
  }

  return {
    url,
    exchanges,
    lookups,
    /** Has the next response call this tool, with one argument that fits this schema. */
    force(name: string, argument: string, schema: object) {
      const properties = { [argument]: { type: 'string', ...schema } };
      forced = { name, schema: { type: 'object', properties, required: [argument] } };
    },
  };
}

/** It keeps back the `last` event of a stream, at which Cuttle would go on to its next request. */
async function pass(answer: Response, response) {
  const [status, type] = [answer.status, answer.headers.get('content-type')];
  response.writeHead(status, { 'content-type': type });
  let [body, last] = ['', ''];
  for await (const text of answer.body.pipeThrough(new TextDecoderStream())) {
    if (last || /\[DONE\]|message_stop|response\.completed/.test(text)) last += text;
    else response.write(text);
    body += text;
  }
  return { status, type, body, last };
}
