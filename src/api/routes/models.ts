import * as z from 'zod';
import type { ModelCheck } from '../../model/checks.js';
import type { ListedSource } from '../../wire/model-sources.js';
import { list, text } from '../../wire/parse.js';
import { type ApiRoute, route } from '../route.js';

export interface ModelServices {
  modelSources: ListedSource[];
  checkModels(ids: string[] | undefined): Promise<ModelCheck[]>;
}

const body = z.strictObject({ models: list(text(1, 256), 1, 20).optional() });

export function modelRoutes(services: ModelServices): ApiRoute[] {
  return [
    route('GET /v1/model_sources', {}, async () => ({ data: services.modelSources })),
    route('POST /v1/model_checks', { audience: 'server_admins', body }, async (call) => ({
      data: await services.checkModels(call.body.models),
    })),
  ];
}
