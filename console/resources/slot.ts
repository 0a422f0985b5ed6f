import { useState } from 'react';
import { isSame, listOf, type Path, valueAt } from '../json.js';

/** One place in the request that a form is editing. A control changes its own place, and so loses nothing else. */
export class Slot {
  constructor(
    readonly value: unknown,
    private readonly write: (path: Path, value: unknown) => void,
    private readonly path: Path = [],
  ) {}

  /** As the API's errors name it. */
  get name(): string {
    return this.path.join('.');
  }

  get text(): string {
    return textIn(this.value);
  }

  get items(): Slot[] {
    return listOf(this.value).map((_, index) => this.at(index));
  }

  at(...keys: Path): Slot {
    return new Slot(valueAt(this.value, keys), this.write, [...this.path, ...keys]);
  }

  itemsOfType(type: string): Slot[] {
    return this.items.filter((item) => item.at('type').value === type);
  }

  set(value: unknown): void {
    this.write(this.path, value);
  }

  add(item: unknown): void {
    this.at(this.items.length).set(item);
  }

  remove(): void {
    this.set(undefined);
  }
}

export function textIn(value: unknown): string {
  return value == null || typeof value === 'object' ? '' : String(value);
}

/** How a value is written in a text box. */
export interface Notation {
  show(value: unknown): string;
  /** Throws, in a person's words, if the text stands for no value. */
  read(text: string): unknown;
}

/** Keeps text as it was typed for as long as it stands for the value. Text that stands for none changes nothing. */
export function useTyped(
  slot: Pick<Slot, 'value' | 'set'>,
  { show, read }: Notation,
): { text: string; problem?: string; type(text: string): void } {
  const [typed, setTyped] = useState<{ text: string; value: unknown; problem?: string }>();
  const type = (text: string): void => {
    try {
      const value = read(text);
      setTyped({ text, value });
      slot.set(value);
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      setTyped({ text, value: slot.value, problem: error.message });
    }
  };
  return typed && isSame(typed.value, slot.value) ? { ...typed, type } : { text: show(slot.value), type };
}
