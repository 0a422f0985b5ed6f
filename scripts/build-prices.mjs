// Saves the data that @pydantic/genai-prices is published with, as one file for each vendor. Loading the package
// takes 20 MB, and a server needs only the vendors that it uses.

import { mkdirSync, writeFileSync } from 'node:fs';
import { waitForUpdate } from '@pydantic/genai-prices';

export async function buildPrices() {
  // No update has been asked for, so nothing is fetched.
  const vendors = await waitForUpdate();
  const save = (name, value) => writeFileSync(`dist/prices/${name}.json`, JSON.stringify(value));
  mkdirSync('dist/prices', { recursive: true });
  save(
    'addresses',
    vendors.map(({ id, api_pattern }) => ({ id, api_pattern })),
  );
  for (const { id, models, fallback_model_providers: others = [] } of vendors) {
    const resold = others.flatMap((other) => vendors.find((vendor) => vendor.id === other).models);
    save(
      id,
      [...models, ...resold].map(({ match, prices, context_window }) => ({ match, prices, context_window })),
    );
  }
}
