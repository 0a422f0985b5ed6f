/** Follows an eval's stream to its end. Gives the last that it said, with the runs, and all that it said. */
export async function finished(cuttle, { id }, url = cuttle.url) {
  const response = await fetch(`${url}/v1/evals/${id}/stream`, { headers: { 'x-api-key': cuttle.key } });
  const seen = [...(await response.text()).matchAll(/^event: eval\n.*\ndata: (.*)$/gm)].map(([, data]) =>
    JSON.parse(data),
  );
  const { data: runs } = await cuttle.client.get(`/v1/evals/${id}/runs`);
  return { ...seen.at(-1), runs, seen };
}

export const startEval = (cuttle, body) => cuttle.client.post('/v1/evals', { body });
export const runEval = async (cuttle, body) => finished(cuttle, await startEval(cuttle, body));
export const variantOf = async (cuttle, name, script) => ({ name, agent: (await cuttle.agent(script)).id });
