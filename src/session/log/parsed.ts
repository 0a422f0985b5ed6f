import { LRUCache } from 'lru-cache';
import { fromJson } from '../../store/schema.js';

/** In characters of JSON. */
const CAPACITY = 1024 * 1024;

/**
 * A JSON column of the sessions that changed last, so that the changes of a turn do not each parse it again.
 * A value is given out only for the very text that it was made from, so none goes stale. Nobody may change one.
 */
export class Parsed<Value> {
  private readonly bySession = new LRUCache<string, { text: string; value: Value }>({
    maxSize: CAPACITY,
    sizeCalculation: ({ text }) => text.length,
  });

  read(sessionId: string, text: string): Value {
    const known = this.bySession.get(sessionId);
    if (known?.text === text) return known.value;
    const value = fromJson<Value>(text);
    this.bySession.set(sessionId, { text, value });
    return value;
  }

  write(sessionId: string, value: Value): string {
    const text = JSON.stringify(value);
    this.bySession.set(sessionId, { text, value });
    return text;
  }
}
