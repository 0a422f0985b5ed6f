import {
  createRootRoute,
  createRoute,
  createRouter,
  lazyRouteComponent as lazy,
  type RouteComponent,
} from '@tanstack/react-router';
import { auditSearch } from './audit/search.js';
import { compareSearch } from './evals/search.js';
import { sessionSearch } from './session/search.js';
import { sessionsSearch } from './sessions/search.js';
import { ProviderCallback } from './shell/provider.js';
import { Shell } from './shell/shell.js';
import { SignInByLink } from './shell/sign-in.js';
import { Crashed, NotFound } from './shell/wrong-turns.js';

const root = createRootRoute();
const shell = createRoute({ getParentRoute: () => root, id: 'shell', component: Shell });

function page<Path extends string>(path: Path, component: RouteComponent) {
  return createRoute({ getParentRoute: () => shell, path, component });
}

function resource(name: keyof typeof import('./resources/index.js')): RouteComponent {
  return lazy(() => import('./resources/index.js'), name);
}

const routeTree = root.addChildren([
  createRoute({ getParentRoute: () => root, path: '/sign-in', component: SignInByLink }),
  createRoute({ getParentRoute: () => root, path: '/sign-in/callback', component: ProviderCallback }),
  shell.addChildren([
    page(
      '/',
      lazy(() => import('./home/home.js'), 'Home'),
    ),
    page(
      '/start',
      lazy(() => import('./home/first-run.js'), 'FirstRun'),
    ),
    createRoute({
      getParentRoute: () => shell,
      path: '/sessions',
      validateSearch: sessionsSearch,
      component: lazy(() => import('./sessions/sessions.js'), 'Sessions'),
    }),
    createRoute({
      getParentRoute: () => shell,
      path: '/sessions/$id',
      validateSearch: sessionSearch,
      component: lazy(() => import('./session/session.js'), 'SessionPage'),
    }),
    page('/agents', resource('Agents')),
    page('/agents/$id', resource('AgentPage')),
    page('/deployments', resource('Deployments')),
    page('/deployments/$id', resource('DeploymentPage')),
    page('/evals', resource('Evals')),
    page('/evals/$id', resource('EvalPage')),
    createRoute({
      getParentRoute: () => shell,
      path: '/evals/$id/compare',
      validateSearch: compareSearch,
      component: resource('ComparePage'),
    }),
    page('/environments', resource('Environments')),
    page('/environments/$id', resource('EnvironmentPage')),
    page('/workers', resource('Workers')),
    page('/files', resource('Files')),
    page('/skills', resource('Skills')),
    page('/skills/$id', resource('SkillPage')),
    page('/memory', resource('Stores')),
    page('/memory/dreams', resource('Dreams')),
    page('/memory/dreams/$id', resource('DreamPage')),
    page('/memory/$id', resource('StorePage')),
    page('/memory/$id/$memory', resource('MemoryPage')),
    page('/vaults', resource('Vaults')),
    page('/vaults/connected', resource('Connected')),
    page('/vaults/$id', resource('VaultPage')),
    page('/webhooks', resource('Webhooks')),
    page('/webhooks/$id', resource('WebhookPage')),
    page('/storage', resource('Storage')),
    page(
      '/usage',
      lazy(() => import('./usage/usage.js'), 'Usage'),
    ),
    page('/people', resource('People')),
    page('/workspaces', resource('Workspaces')),
    page('/keys', resource('Keys')),
    createRoute({
      getParentRoute: () => shell,
      path: '/audit',
      validateSearch: auditSearch,
      component: resource('AuditLog'),
    }),
    page('$', NotFound),
  ]),
]);

export const router = createRouter({ routeTree, defaultErrorComponent: Crashed, defaultPreload: 'intent' });

declare module '@tanstack/react-router' {
  interface Register {
    router: typeof router;
  }
}
