// Describes the response of each route, as OpenAPI does, from the type that its handler returns.

import { readdirSync } from 'node:fs';
import { relative } from 'node:path';
import ts from 'typescript';
import { isAbsent, membersOf, TypeSchemas } from './type-schemas.mjs';

const DESCRIPTIONS = {
  101: 'A WebSocket. Any schema is that of each text message from the server.',
  200: 'Success',
  202: 'Accepted, with nothing to give',
  204: 'Nothing to give',
  400: 'A refusal',
  'text/event-stream': 'Server-sent events. The schema is that of each event.',
};

/** `sources` are the project's files that the answer depends on. */
export function describeResponses() {
  const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, '.');
  const roots = readdirSync('src/api', { recursive: true }).filter((name) => name.endsWith('.ts'));
  const host = { ...ts.createCompilerHost(options), jsDocParsingMode: ts.JSDocParsingMode.ParseNone };
  const program = ts.createProgram(
    roots.map((name) => `src/api/${name}`),
    options,
    host,
  );
  const checker = program.getTypeChecker();
  const pathOf = ({ fileName }) => relative('.', fileName);
  const under = (folder) => program.getSourceFiles().filter((file) => pathOf(file).startsWith(folder));

  const aliases = aliasesIn(checker, [...under('src/wire/'), ...under('src/session/event')]);
  const schemas = new TypeSchemas(checker, new Map(aliases));
  const envelope = under('src/wire/errors.ts')[0].statements.find(
    ({ name }) => name?.text === 'ErrorEnvelope',
  );
  const error = schemas.of(checker.getTypeAtLocation(envelope));
  const routes = {};
  for (const { signature, answer } of under('src/api/').flatMap((file) => routesIn(checker, file))) {
    try {
      routes[signature] = responsesOf(checker, schemas, answer);
    } catch ({ message }) {
      // The server works without it, so a test fails and the build does not.
      console.error(`/openapi.json lacks the response of ${signature}. ${message}`);
    }
  }
  return { responses: { routes, error, schemas: schemas.components }, sources: under('src/').map(pathOf) };
}

function aliasesIn(checker, files) {
  return files
    .flatMap(({ statements }) =>
      statements.filter((each) => ts.isTypeAliasDeclaration(each) && !each.typeParameters),
    )
    .map(({ name }) => [checker.getTypeAtLocation(name), checker.getSymbolAtLocation(name)]);
}

/** A route is a call whose first argument is its signature, or the path of an upload, and whose last is its handler. */
function routesIn(checker, node) {
  const inner = [];
  node.forEachChild((child) => void inner.push(...routesIn(checker, child)));
  if (!ts.isCallExpression(node) || !ts.isIdentifier(node.expression) || node.arguments.length < 2)
    return inner;
  if (checker.getTypeAtLocation(node).symbol?.name !== 'ApiRoute') return inner;
  const [name, handler] = [0, -1].map((index) => checker.getTypeAtLocation(node.arguments.at(index)));
  if (!name.isStringLiteral()) return inner;
  const signature = name.value.replace(/^\//, 'POST /');
  return [{ signature, answer: checker.getAwaitedType(handler.getCallSignatures()[0].getReturnType()) }];
}

function responsesOf(checker, schemas, answer) {
  const members = membersOf(answer).filter((each) => !isAbsent(each));
  if (members.length === 0 || answer.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown | ts.TypeFlags.Never))
    throw new Error(
      `Its handler returns ${checker.typeToString(answer)}. Return a typed value, or see src/api/sent.ts.`,
    );
  const sent = members.filter(({ symbol }) => symbol?.name === 'SentByHandler');
  const values = members.filter((each) => !sent.includes(each));
  const kinds = sent
    .map((each) => checker.getTypeArguments(each))
    .map(([status, mediaType, content]) => [status.value, mediaType.value ?? '*/*', content]);
  if (values.length > 0) {
    const value = sent.length === 0 ? answer : checker.getUnionType(values);
    kinds.unshift([200, value.flags & ts.TypeFlags.String ? 'text/plain' : 'application/json', value]);
  }

  const responses = {};
  for (const [status, mediaType, content] of kinds) {
    responses[status] ??= { description: DESCRIPTIONS[mediaType] ?? DESCRIPTIONS[status] };
    if (content.flags & ts.TypeFlags.Never) continue;
    const schema = schemaOf(schemas, mediaType, content);
    responses[status].content = { ...responses[status].content, [mediaType]: { schema } };
  }
  return responses;
}

function schemaOf(schemas, mediaType, content) {
  if (content.symbol?.name === 'Buffer') return { type: 'string', format: 'binary' };
  if (mediaType !== 'text/event-stream') return schemas.of(content);
  // OpenAPI 3.1 has no form for events, so this is the one that 3.2 gives.
  const data = { type: 'string', contentMediaType: 'application/json', contentSchema: schemas.of(content) };
  const properties = { event: { type: 'string' }, id: { type: 'string' }, data };
  return { type: 'object', properties, required: ['event', 'data'] };
}
