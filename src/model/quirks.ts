// Rules that go with a model wherever it is served. A model's name gives most of them away. Under a name of the operator's
// own, its first refusal does, and the request is then sent again.

const QUIRKS = [
  'mistralTurns',
  'alwaysReasoned',
  'signedCalls',
  'needsResponses',
  'lacksResponses',
  'noReasoning',
  'noPdfs',
  'noBetas',
] as const;

export type Quirk = (typeof QUIRKS)[number];

const SIGNS: Record<Quirk, { names?: RegExp; refusal: RegExp; after?: Quirk }> = {
  /** Call ids are nine letters or digits, and after a result the model must speak before the user does. */
  mistralTurns: {
    names: /(mis|mix|magis|devs|codes|minis|pix|vox)tral/i,
    refusal: /Unexpected role 'user' after role 'tool'|Tool call id was \S+ but must be/,
  },
  /** Every reply must have its reasoning, or something in that field. */
  alwaysReasoned: {
    names: /deepseek/i,
    refusal: /reasoning_content\W+(in the thinking mode must be passed back|is missing|field)/,
  },
  /** Every call must have its signature, or Google's mark for a call that has none. */
  signedCalls: { names: /gemini-(?![12]\b)/i, refusal: /missing a thought_signature/ },
  /** It takes tools, or tools with its reasoning on, only on the Responses API. */
  needsResponses: {
    refusal: /Function tools with reasoning_effort are not supported|v1\/responses|Responses API/,
  },
  /** But it is behind a gateway that has only Chat Completions. */
  lacksResponses: { refusal: /answered 40[45]\b/, after: 'needsResponses' },
  /** It does not reason, and refuses to be asked for its reasoning. */
  noReasoning: { names: /^(gpt-[34]|chatgpt)|-chat\b/, refusal: /Encrypted content is not supported/ },
  /** Its server speaks OpenAI's protocol, but for the part that holds a PDF. */
  noPdfs: { refusal: /unknown variant `file`|Invalid content part type: file/ },
  /** It is Claude behind a gateway that passes on no betas. */
  noBetas: { refusal: /eager_input_streaming|thinking\.\S*display|anthropic.beta|invalid beta flag/ },
};

export function quirksOf(modelName: string): Set<Quirk> {
  return new Set(QUIRKS.filter((quirk) => SIGNS[quirk].names?.test(modelName)));
}

/** Those that a refusal shows, and that the refused request was made without. */
export function quirksIn(refusal: string, known: ReadonlySet<Quirk>): Quirk[] {
  return QUIRKS.filter((quirk) => {
    const { refusal: words, after } = SIGNS[quirk];
    return !known.has(quirk) && (after === undefined || known.has(after)) && words.test(refusal);
  });
}
