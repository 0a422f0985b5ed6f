/** A harness that had started has broken down by itself, with no failure of its model or of the server to blame. */
export class HarnessFailure extends Error {}
