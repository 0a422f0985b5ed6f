/** The key of an agent's metadata that names its harness. */
export const HARNESS_KEY = 'cuttle.harness';

/** As `GET /v1/harnesses` lists it. */
export interface ListedHarness {
  type: 'harness';
  name: string;
  /** Whether an agent that names none gets it. */
  is_default: boolean;
  /** Why an agent that names it, and gives it no settings, would be refused. */
  unavailable: string | null;
}
