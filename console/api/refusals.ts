// The API speaks to programs, of fields and event types. These are the same refusals for someone at the console.

const REWORDINGS: [RegExp, string][] = [
  [/^(initial_)?events(\.[\w.]+)?: /, ''],
  [/ \([a-z]+(_[a-z]+)+\)$/, ''],
  [
    /^The session is waiting on responses to events .*/,
    'The agent is waiting for an answer to a call. Give that, or press Interrupt, and then send this.',
  ],
  [
    /^The session has reached its budget\..*/,
    'This session has reached its budget. Raise that, and then send this.',
  ],
  [/^At most \d+ events and .* can wait for the agent\./, 'Too many messages are waiting for the agent.'],
  [/^Cannot send events to archived session .*/, 'This session has been archived. Fork it to go on.'],
  [/^This call was already answered with "allow".*/, 'Someone has already approved this call.'],
  [/^This call was already answered with "deny".*/, 'Someone has already denied this call.'],
  [/^The outcome \w+ is still active/, 'The agent is still working to another rubric'],
  [/^budget: It must be more than .*/, 'The budget must be more than the session has spent.'],
  [/^resources\.\d+\.url: Must/, 'A repository’s address must'],
  [/^resources\.\d+\.checkout\.\w+: Must/, 'What a repository checks out must'],
  [/^resources\.\d+\.mount_path: Must/, 'The path to mount at must'],
  [/^(budget|file|type|resources(\.\d+(\.type)?)?): (?=(A|This|The|Only) )/, ''],
  [/Send user\.interrupt/, 'Press Interrupt'],
  [/send user\.interrupt/, 'press Interrupt'],
];

export function reworded(refusal: string): string {
  return REWORDINGS.reduce((text, [pattern, words]) => text.replace(pattern, words), refusal);
}
