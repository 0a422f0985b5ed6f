/** Which runs of which case are side by side. */
export interface CompareSearch {
  case: string;
  left?: string;
  right?: string;
}

export function compareSearch({ case: name, left, right }: Record<string, unknown>): CompareSearch {
  return {
    case: String(name ?? ''),
    left: typeof left === 'string' ? left : undefined,
    right: typeof right === 'string' ? right : undefined,
  };
}
