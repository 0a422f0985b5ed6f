import type { FastifyRequest } from 'fastify';
import { actorOf, type Keys, type Principal } from '../../catalog/keys.js';
import type { People } from '../../catalog/people.js';
import type { SignIns } from '../../catalog/sign-ins.js';
import type { Administration } from '../../services/administration.js';
import type { ProviderSignIns } from '../../services/people/provider-sign-ins.js';
import type { Identity } from '../../wire/access.js';
import { attemptFinish, attemptStart, workspaceSwitch } from '../../wire/people.js';
import { arrivalOf } from '../audit-trail.js';
import type { Authenticator } from '../authenticator.js';
import { type ApiRoute, route } from '../route.js';

export interface SignInServices {
  keys: Keys;
  signIns: SignIns;
  providerSignIns: ProviderSignIns;
  people: People;
  authenticator: Authenticator;
  administration: Administration;
  hasModelKey: boolean;
}

export function signInRoutes({
  keys,
  signIns,
  providerSignIns,
  people,
  authenticator,
  administration,
  hasModelKey,
}: SignInServices): ApiRoute[] {
  const audience = 'also_readers';
  return [
    route('GET /v1/identity', {}, async ({ reply }): Promise<Identity> => {
      const principal = principalOf(reply.request);
      const { id, role, workspace_id, expires_at, sign_in } = principal;
      const actor = actorOf(principal);
      const workspaces = sign_in ? await people.workspacesOf(actor.id) : [];
      return {
        type: 'identity',
        key_id: id,
        role,
        workspace_id,
        actor,
        is_server_admin: keys.isOperator(principal),
        expires_at,
        workspaces,
        has_model_key: hasModelKey,
      };
    }),
    route('GET /v1/sign_in/options', { audience: 'anyone' }, async () => providerSignIns.options()),
    route('POST /v1/sign_in/start', { audience: 'newcomers', body: attemptStart }, ({ body }) =>
      providerSignIns.start(body.client),
    ),
    route(
      'POST /v1/sign_in/finish',
      { audience: 'newcomers', body: attemptFinish },
      async ({ body, reply }) => {
        const made = await providerSignIns.finish(body.secret, body.response, arrivalOf(reply.request));
        const { key, ...principal } = made;
        reply.request.principal = principal;
        return made;
      },
    ),
    route('POST /v1/sign_in/switch', { audience, body: workspaceSwitch }, ({ body, reply }) =>
      providerSignIns.switchWorkspace(principalOf(reply.request), body.workspace_id),
    ),
    route('POST /v1/sign_in_links', { audience, isCallersOwn: true }, ({ reply: { request }, header }) => {
      const scheme = header('x-forwarded-proto') === 'https' ? 'https' : 'http';
      return signIns.newLink(principalOf(request), `${scheme}://${request.host}`);
    }),
    route('POST /v1/sign_in', { audience: 'link_holders' }, async ({ reply }) => {
      const { cookie, proof } = await signIns.signIn(principalOf(reply.request));
      reply.header('set-cookie', authenticator.cookieFor(reply.request, cookie));
      return { type: 'sign_in', proof };
    }),
    route('DELETE /v1/sign_in', { audience }, async ({ reply }) => {
      await administration.signOut(principalOf(reply.request));
      reply.header('set-cookie', authenticator.cookieFor(reply.request, ''));
      return { type: 'sign_in_deleted' };
    }),
  ];
}

export function principalOf({ principal }: FastifyRequest): Principal {
  if (!principal) throw new Error('This route is open to anyone, so it has no principal.');
  return principal;
}
