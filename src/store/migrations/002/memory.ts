import { OWNED } from '../001/columns.js';

/** What each thread has read of a memory. A reading of format 1 was the whole hand's, and names no reader. */
export const MEMORY = `
  create table memory_readings (
    ${OWNED},
    hand_id text not null references hands (id) on delete cascade,
    reader text not null,
    memory_id text not null,
    version_id text not null,
    primary key (hand_id, reader, memory_id)
  );
  insert into memory_readings select workspace_id, hand_id, '', memory_id, version_id from memory_sightings;
  drop table memory_sightings;
`;
