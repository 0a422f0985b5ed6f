import * as z from 'zod';
import type { Timelines } from '../../services/timeline/timelines.js';
import { integer } from '../../wire/paging.js';
import { type Route, route } from '../route.js';

const query = z.strictObject({ from: integer.pipe(z.number().min(0)).default(0) });

export function timelineRoutes(timelines: Timelines): Route[] {
  return [
    route('GET /v1/sessions/:id/timeline', { query }, (call) =>
      timelines.read(call.workspaceId, call.id, call.query.from),
    ),
  ];
}
