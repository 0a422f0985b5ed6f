// Which models a server is set up for, as `GET /v1/model_sources` lists them.

export interface ListedSource {
  type: 'model_source';
  /** An id, or the start of some and `*`. */
  models: string;
  from: 'built_in' | 'config' | 'default' | 'vendor';
  /** `local` is a server of one's own at its usual address, which needs no key and may not be running. */
  status: 'ready' | 'local' | 'not_set_up';
  /** What the operator must do, if it is not set up. */
  fix: string | null;
  /** Ids to offer to someone who is choosing a model. */
  examples: string[];
}

/** Language models that the server has a key for, to offer to someone who is choosing one. */
export function readyModels(sources: ListedSource[]): string[] {
  return sources.flatMap(({ status, examples }) => (status === 'ready' ? examples : []));
}

/** Says what a model lacks, and how to mend that. Nothing if it lacks nothing. */
export function whyNotReady(sources: ListedSource[], id: string): string | undefined {
  const fix = sourceOf(sources, id)?.fix;
  return fix
    ? `The server is not set up for ${id}. ${fix}, and start the server again.${prefixAdvice(id)}`
    : undefined;
}

/** The one with this very id, or else the longest pattern that fits, or else the default provider. */
function sourceOf(sources: ListedSource[], id: string): ListedSource | undefined {
  const [longest] = sources
    .filter(({ models }) => models.endsWith('*') && id.startsWith(models.slice(0, -1)))
    .sort((a, b) => b.models.length - a.models.length);
  return (
    sources.find(({ models }) => models === id) ?? longest ?? sources.find(({ from }) => from === 'default')
  );
}

/** An id with no vendor before it goes to Anthropic, which is seldom what is meant by one that is not Claude's. */
export function prefixAdvice(id: string): string {
  return /claude|\//.test(id)
    ? ''
    : ` If it is another vendor's model, put that vendor first, as in openai/${id}.`;
}
