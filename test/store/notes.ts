import { AS_SYSTEM } from '../../src/store/caller.js';

export const note = (data) => ({ type: 'harness.state', data });
export const dataOf = (events) => events.map(({ data }) => data);
export const upTo = (count) => Array.from({ length: count }, (_, index) => index);

export async function withNotes(store, count) {
  const id = await store.create();
  await store.log.commit(id, (draft) => upTo(count).map((index) => draft.append(note(index))), AS_SYSTEM);
  return id;
}
