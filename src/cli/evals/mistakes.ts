import type * as z from 'zod';
import { problemsIn, type YamlPart } from '../../config/yaml-file.js';
import { ApiError } from '../../wire/errors.js';
import { describeEach } from '../../wire/parse.js';
import { EXIT, Failure, failureOf } from '../exit.js';

/** What is wrong with an eval file. They are gathered, so that a person hears of all at once. */
export class Mistakes {
  private readonly found = new Set<string>();
  private readonly flags = new Map<string, string>();

  constructor(private readonly document: YamlPart) {}

  /** The message begins with its field, as in "cases.3.check: Required". */
  add(message: string): void {
    for (const [field, flag] of this.flags)
      if (message.startsWith(`${field}:`)) {
        this.found.add(flag + message.slice(field.length));
        return;
      }
    this.found.add(`${this.document.placeOf(problemsIn(message)[0]?.field)}: ${message}`);
  }

  /** The flag has replaced the field, so from now on a mistake there is the flag's. */
  blame(field: string, flag: string): void {
    this.flags.set(field, flag);
  }

  parse<Schema extends z.ZodType>(
    schema: Schema,
    value: unknown,
    ...path: PropertyKey[]
  ): z.output<Schema> | undefined {
    const { data, error } = schema.safeParse(value);
    for (const message of error ? describeEach(error, path) : []) this.add(message);
    return data;
  }

  /** If `work` is refused for what the file gave it, that is a mistake in `field`. With no field, the refusal names its own. */
  async from<Result>(
    field: string | undefined,
    work: () => Result | Promise<Result>,
  ): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      const refusal = refusalIn(error);
      if (refusal === undefined) throw error;
      this.add(field ? `${field}: ${refusal}` : refusal);
      return undefined;
    }
  }

  /** In the order of the file. */
  failure(): Failure {
    const lines = [...this.found].sort(new Intl.Collator('en', { numeric: true }).compare);
    return new Failure(['Nothing was run, because of this:', ...lines].join('\n'), EXIT.usage);
  }

  requireNone(): void {
    if (this.found.size > 0) throw this.failure();
  }
}

/** The message of an error that says the input is wrong, or names something that does not exist. */
export function refusalIn(error: unknown): string | undefined {
  if (error instanceof ApiError) return error.message;
  const failure = failureOf(error);
  return failure?.exitCode === EXIT.usage || failure?.exitCode === EXIT.notFound
    ? failure.message
    : undefined;
}
