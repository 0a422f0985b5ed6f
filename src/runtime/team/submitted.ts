/** The result in a call of `submit_result`. Some models give a value in place of text, or its fields as the input. */
export function submittedIn(input: Record<string, unknown>): string {
  const hasFields = Object.entries(input).some(([name, value]) => name !== 'result' && (value ?? '') !== '');
  const result = hasFields ? input : (input.result ?? '');
  return typeof result === 'string' ? result : JSON.stringify(result);
}
