import { stringify } from 'yaml';
import type { JsonRecord } from '../json.js';

export function withoutBlanks(settings: object): JsonRecord {
  const isBlank = (value: unknown): boolean =>
    value == null || (typeof value === 'object' && Object.keys(value).length === 0);
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => !isBlank(value)));
}

export function yamlText(value: unknown): string {
  return stringify(value, { lineWidth: 0, aliasDuplicateObjects: false });
}

export function yamlOf(settings: object): string {
  const given = withoutBlanks(settings);
  return Object.keys(given).length > 0 ? yamlText(given) : '';
}
