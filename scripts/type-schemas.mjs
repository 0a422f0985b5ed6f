// JSON Schemas for what `JSON.stringify` makes of TypeScript's types. They come from the checker's resolved types, so
// inferred ones work too, and they hold no comments.

import { basename } from 'node:path';
import ts from 'typescript';

const { TypeFlags: Is } = ts;

export class TypeSchemas {
  /** The schema of each type that has a name. */
  components = {};
  #names = new Map();
  #open = new Set();

  /** `aliases` names types that the checker keeps no name for, such as those inferred from zod's schemas. */
  constructor(checker, aliases) {
    this.checker = checker;
    this.aliases = aliases;
  }

  of(type) {
    if (!this.#names.has(type)) {
      const symbol = this.#symbolOf(type);
      // A type that contains itself needs a name to do so.
      if (!symbol && !this.#open.has(type)) return this.#unnamed(type);
      const name = this.#freeName(symbol);
      this.#names.set(type, name);
      // This holds the name while the type's parts take theirs.
      this.components[name] = {};
      this.components[name] = this.#spelledOut(type);
    }
    return { $ref: `#/components/schemas/${this.#names.get(type)}` };
  }

  #unnamed(type) {
    this.#open.add(type);
    try {
      return this.#spelledOut(type);
    } finally {
      this.#open.delete(type);
    }
  }

  #symbolOf(type) {
    if (!(type.flags & (Is.Object | Is.UnionOrIntersection)) || type.flags & Is.Boolean) return undefined;
    if (this.checker.isArrayLikeType(type)) return undefined;
    if (type.objectFlags & ts.ObjectFlags.Interface && !type.typeParameters) return type.symbol;
    return type.aliasSymbol && !type.aliasTypeArguments ? type.aliasSymbol : this.aliases.get(type);
  }

  /** If another type has its name, that of its file goes in front. */
  #freeName(symbol) {
    const file = symbol ? basename(symbol.declarations[0].getSourceFile().fileName).split('.')[0] : '';
    const own = symbol?.name.replace(/\W/g, '') ?? 'Nested';
    const longer = file.replace(/(?:^|\W)(\w)/g, (_, letter) => letter.toUpperCase()) + own;
    let name = own;
    for (let count = 1; name in this.components; count++) name = count === 1 ? longer : longer + count;
    return name;
  }

  #spelledOut(type) {
    const { checker } = this;
    if (type.flags & (Is.Any | Is.Unknown)) return {};
    if (type.flags & Is.Never) return { not: {} };
    if (type.flags & Is.Null) return { type: 'null' };
    if (type.flags & Is.Boolean) return { type: 'boolean' };
    if (type.flags & Is.BooleanLiteral) return { type: 'boolean', const: type === checker.getTrueType() };
    if (type.isStringLiteral() || type.isNumberLiteral())
      return { type: typeof type.value, const: type.value };
    if (type.isUnion()) return this.#union(type);
    if (checker.isTypeAssignableTo(type, checker.getStringType())) return { type: 'string' };
    if (checker.isTypeAssignableTo(type, checker.getNumberType())) return { type: 'number' };
    if (checker.isArrayLikeType(type)) return { type: 'array', items: this.of(type.getNumberIndexType()) };
    const isData =
      type.flags & (Is.Object | Is.Intersection | Is.NonPrimitive) && type.getCallSignatures().length === 0;
    if (!isData) throw new Error(`JSON cannot hold ${checker.typeToString(type)}.`);
    return this.#object(type);
  }

  #union(type) {
    // The members as they were written, in which a union with a name is still whole.
    const members = (type.origin?.isUnion() ? type.origin : type).types.filter((each) => !isAbsent(each));
    const texts = members.filter((each) => each.isStringLiteral());
    const truths = members.filter(({ flags }) => flags & Is.BooleanLiteral);
    const merged = [texts, truths].filter(({ length }) => length > 1).flat();
    const anyOf = [
      ...(texts.length > 1 ? [{ type: 'string', enum: texts.map(({ value }) => value).sort() }] : []),
      ...(truths.length > 1 ? [{ type: 'boolean' }] : []),
      ...members
        .filter((each) => !merged.includes(each) && !(each.flags & Is.Null))
        .map((each) => this.of(each)),
      ...(members.some(({ flags }) => flags & Is.Null) ? [{ type: 'null' }] : []),
    ];
    return anyOf.length === 1 ? anyOf[0] : { anyOf };
  }

  #object(type) {
    const fields = type
      .getProperties()
      .map((symbol) => ({ symbol, type: this.checker.getTypeOfSymbol(symbol) }))
      .filter((field) => !isAbsent(field.type));
    const required = fields
      .filter(
        ({ symbol, type }) => !(symbol.flags & ts.SymbolFlags.Optional) && !membersOf(type).some(isAbsent),
      )
      .map(({ symbol }) => symbol.name);
    const others = type.getStringIndexType();
    return {
      type: 'object',
      ...(fields.length > 0 && {
        properties: Object.fromEntries(fields.map(({ symbol, type }) => [symbol.name, this.of(type)])),
      }),
      ...(required.length > 0 && { required }),
      ...(others && { additionalProperties: this.of(others) }),
      ...(type.flags & Is.NonPrimitive && { additionalProperties: {} }),
    };
  }
}

export function membersOf(type) {
  return type.isUnion() ? type.types : [type];
}

export function isAbsent({ flags }) {
  return (flags & Is.VoidLike) !== 0;
}
