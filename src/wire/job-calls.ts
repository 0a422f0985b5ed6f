// How clients put a `bash` call about a background job into a line.

/** Nothing, if the call names no job. */
export function describeJobCall(call: Record<string, unknown>): string | undefined {
  const { job, input, close_input, stop, wait_for } = call;
  if (typeof job !== 'string' || job === '') return undefined;
  const steps = [
    input && `send ${JSON.stringify(input)}`,
    close_input && 'close its input',
    stop ? 'stop' : wait_for && `wait for ${JSON.stringify(wait_for)}`,
  ];
  return `${job}: ${steps.filter(Boolean).join(', ') || 'read its output'}`;
}
