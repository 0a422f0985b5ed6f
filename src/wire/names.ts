const VISIBLE = /[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]/u;

/** The name, unless it would show as nothing: a row needs something to click on. */
export function ifVisible(name: string | null | undefined): string | undefined {
  return name && VISIBLE.test(name) ? name : undefined;
}

/** The name of the agent or the environment to use when a client names none. */
export const DEFAULT_NAME = 'default';
