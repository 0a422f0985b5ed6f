/**
 * `{ ...base, ...more }`, for what runs at every event. Node 20 takes up to 70 times as long over a literal that opens with
 * a spread and then adds a key, and gives each such object a shape of its own, which slows whatever reads it.
 */
export function fastSpread<Base extends object, const More extends object>(
  base: Base,
  more: More,
): Base & More {
  return Object.assign({}, base, more);
}
