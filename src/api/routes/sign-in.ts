import type { FastifyRequest } from 'fastify';
import { actorOf, type Principal } from '../../catalog/keys.js';
import type { SignIns } from '../../catalog/sign-ins.js';
import type { Administration } from '../../services/administration.js';
import type { Identity } from '../../wire/access.js';
import type { Authenticator } from '../authenticator.js';
import { type ApiRoute, route } from '../route.js';

export interface SignInServices {
  signIns: SignIns;
  authenticator: Authenticator;
  administration: Administration;
  hasModelKey: boolean;
}

export function signInRoutes({
  signIns,
  authenticator,
  administration,
  hasModelKey,
}: SignInServices): ApiRoute[] {
  const audience = 'also_readers';
  return [
    route('GET /v1/identity', {}, async ({ reply }): Promise<Identity> => {
      const principal = principalOf(reply.request);
      const { id, role, workspace_id } = principal;
      return {
        type: 'identity',
        key_id: id,
        actor: actorOf(principal),
        role,
        workspace_id,
        has_model_key: hasModelKey,
      };
    }),
    route('POST /v1/sign_in_links', { audience }, ({ reply: { request }, header }) => {
      const scheme = header('x-forwarded-proto') === 'https' ? 'https' : 'http';
      return signIns.newLink(principalOf(request), `${scheme}://${request.host}`);
    }),
    route('POST /v1/sign_in', { audience: 'link_holders' }, async ({ reply }) => {
      const { cookie, proof } = await signIns.signIn(principalOf(reply.request));
      reply.header('set-cookie', authenticator.cookieFor(reply.request, cookie));
      return { type: 'sign_in', proof };
    }),
    route('DELETE /v1/sign_in', { audience }, async ({ reply }) => {
      const browser = authenticator.browserOf(reply.request);
      if (browser) await administration.signOut(browser);
      reply.header('set-cookie', authenticator.cookieFor(reply.request, ''));
      return { type: 'sign_in_deleted' };
    }),
  ];
}

export function principalOf({ principal }: FastifyRequest): Principal {
  if (!principal) throw new Error('This route is open to anyone, so it has no principal.');
  return principal;
}
