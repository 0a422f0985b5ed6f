// Finds the folders that hold a project. It opens no file, and costs a sandbox that has none almost nothing.

import { lstatSync, opendirSync } from 'node:fs';
import { attempt } from './files/places.js';
import { INSTRUCTION_FILES, type Project, WORKSPACE } from './protocol.js';

const MAX_ENTRIES = 200;

/** The workspace, the folders in it if it is none itself, and these others. */
export function findProjects(others: string[]): Project[] {
  const inner = projectAt(WORKSPACE) ? [] : firstFoldersOf(WORKSPACE);
  return [...new Set([WORKSPACE, ...others, ...inner])].flatMap((folder) => projectAt(folder) ?? []);
}

function projectAt(folder: string): Project | undefined {
  const times = [...INSTRUCTION_FILES, '.claude/skills'].map((name) => changedAt(`${folder}/${name}`));
  return times.some(Boolean) || changedAt(`${folder}/.git`) ? { folder, version: times.join() } : undefined;
}

function changedAt(path: string): number | undefined {
  return attempt(() => lstatSync(path, { throwIfNoEntry: false })?.ctimeMs);
}

function firstFoldersOf(parent: string): string[] {
  const folders: string[] = [];
  try {
    const listing = opendirSync(parent);
    for (let count = 0; count < MAX_ENTRIES; count++) {
      const entry = listing.readSync();
      if (!entry) break;
      if (entry.isDirectory()) folders.push(`${parent}/${entry.name}`);
    }
    listing.closeSync();
  } catch {
    // The agent may have made it unreadable.
  }
  return folders.sort();
}
