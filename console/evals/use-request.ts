import { useState } from 'react';
import { withValue } from '../json.js';
import { Slot } from '../resources/slot.js';

/** The body that a form is putting together. */
export function useRequest(first: unknown): Slot {
  const [request, setRequest] = useState(first);
  return new Slot(request, (path, value) => setRequest((last: unknown) => withValue(last, path, value)));
}
