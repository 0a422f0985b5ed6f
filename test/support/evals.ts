export const streamOf = (cuttle, { id }, url = cuttle.url) =>
  fetch(`${url}/v1/evals/${id}/stream`, { headers: { 'x-api-key': cuttle.key } });

export async function saidIn(stream: Response) {
  const events = (await stream.text()).matchAll(/^event: eval\n.*\ndata: (.*)$/gm);
  return [...events].map(([, data]) => JSON.parse(data));
}

/** Follows an eval's stream to its end. Gives the last that it said, with the runs. */
export async function finished(cuttle, { id }, url = cuttle.url) {
  const said = await saidIn(await streamOf(cuttle, { id }, url));
  const { data: runs } = await cuttle.client.get(`/v1/evals/${id}/runs`);
  return { ...said.at(-1), runs };
}

export const startEval = (cuttle, body) => cuttle.client.post('/v1/evals', { body });
export const runEval = async (cuttle, body) => finished(cuttle, await startEval(cuttle, body));
export const variantOf = async (cuttle, name, script) => ({ name, agent: (await cuttle.agent(script)).id });
