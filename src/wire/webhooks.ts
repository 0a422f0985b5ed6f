import type { BetaWebhookEvent, BetaWebhookEventData } from '@anthropic-ai/sdk/resources/beta/webhooks';
import * as z from 'zod';
import { httpUrl } from './hosts.js';
import { pageParams } from './paging.js';
import { list, text } from './parse.js';
import { precondition } from './preconditions.js';
import type { Timestamp } from './time.js';
import { WEBHOOK_TYPES } from './webhook-types.js';

export type WebhookType = (typeof WEBHOOK_TYPES)[number];

type Unplaced<Data> = Data extends { type: WebhookType }
  ? Omit<Data, 'organization_id' | 'workspace_id'>
  : never;
export type WebhookData = Unplaced<BetaWebhookEventData>;

export interface WebhookEndpoint {
  type: 'webhook_endpoint';
  id: string;
  url: string;
  description: string | null;
  event_types: WebhookType[];
  /** One that is disabled is queued nothing new. */
  status: 'enabled' | 'disabled';
  created_at: Timestamp;
  updated_at: Timestamp;
  archived_at: null;
}

export interface ListedEndpoint extends WebhookEndpoint {
  /** Whether the newest delivery that has been tried is failing. */
  is_failing: boolean;
}

export interface DeliveryAttempt {
  at: Timestamp;
  /** Of the answer, if there was one. */
  status_code: number | null;
  error: string | null;
}

export interface WebhookDelivery {
  type: 'webhook_delivery';
  id: string;
  endpoint_id: string;
  event: BetaWebhookEvent;
  status: 'pending' | 'succeeded' | 'failed';
  attempts: DeliveryAttempt[];
  next_attempt_at: Timestamp | null;
  created_at: Timestamp;
}

export const endpointCreate = z.strictObject({
  url: httpUrl,
  event_types: list(z.enum(WEBHOOK_TYPES), 1, 100),
  description: text(0, 1024).nullish(),
});

export const endpointUpdate = endpointCreate
  .partial()
  .extend({ status: z.enum(['enabled', 'disabled']).optional(), precondition });
export const endpointListQuery = z.strictObject(pageParams(20, 100));
export const deliveryListQuery = z.strictObject({
  ...pageParams(20, 100),
  /** `failing` are those whose last attempt failed, whether or not there will be another. */
  status: z.enum(['pending', 'succeeded', 'failed', 'failing']).optional(),
});

export type EndpointCreate = z.output<typeof endpointCreate>;
export type EndpointUpdate = z.output<typeof endpointUpdate>;
export type DeliveryListQuery = z.output<typeof deliveryListQuery>;
