// What the cluster's objects say of a sandbox.

import type { V1NetworkPolicy, V1Pod } from '@kubernetes/client-node';
import { SANDBOX_LABEL } from '../container/container.js';

/** Counts the times that a node has attached. */
export const CLAIM = 'cuttle.claim';
/** When any node may delete the pod. The one that is attached keeps putting this off. */
export const EXPIRES = 'cuttle.expires';

/** Reasons for which a container waits that more waiting will not cure. */
const HOPELESS = /^(ImagePullBackOff|ErrImageNeverPull|InvalidImageName|CreateContainer(Config)?Error)$/;

export const claimOf = ({ metadata }: V1Pod): number => Number(metadata?.annotations?.[CLAIM] ?? 0);
export const expiryOf = ({ metadata }: V1Pod): number => Date.parse(metadata?.annotations?.[EXPIRES] ?? '');
export const sandboxIdOf = ({ metadata }: V1Pod): string => metadata?.labels?.[SANDBOX_LABEL] ?? '';
export const isDeleted = ({ metadata }: V1Pod): boolean => metadata?.deletionTimestamp !== undefined;

export function hasEnded(pod: V1Pod): boolean {
  return isDeleted(pod) || ['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');
}

export function isRunning({ status }: V1Pod, container: string): boolean {
  const all = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return all.some(({ name, state }) => name === container && state?.running);
}

/** Why a pod is not running, and whether it still may. */
export function whyNotRunning(pod: V1Pod): { why: string; isFinal: boolean } {
  const { initContainerStatuses = [], containerStatuses = [], conditions = [], message } = pod.status ?? {};
  const stuck = [...initContainerStatuses, ...containerStatuses]
    .map(({ state }) => (state?.terminated?.exitCode ? state.terminated : state?.waiting))
    .find((state) => state !== undefined);
  const unmet = conditions.find(({ status }) => status === 'False');
  const why = message ?? stuck?.message ?? stuck?.reason ?? unmet?.message ?? 'The cluster gives no reason.';
  return {
    why: isDeleted(pod) ? 'It was deleted.' : why.trim(),
    isFinal: hasEnded(pod) || HOPELESS.test(stuck?.reason ?? ''),
  };
}

/** What is wrong with a namespace's policies, unless they leave every pod in it without a network. Policies only add to each other. */
export function flawInPolicies(policies: V1NetworkPolicy[]): string | undefined {
  const lenient = policies.find(({ spec }) => spec?.ingress?.length || spec?.egress?.length);
  if (lenient) return `The NetworkPolicy ${lenient.metadata?.name} lets traffic through`;
  const denied = policies.flatMap(({ spec }) => {
    const { matchLabels = {}, matchExpressions = [] } = spec?.podSelector ?? {};
    return Object.keys(matchLabels).length + matchExpressions.length === 0 ? (spec?.policyTypes ?? []) : [];
  });
  if (denied.includes('Ingress') && denied.includes('Egress')) return undefined;
  return 'No NetworkPolicy denies all traffic to and from every pod';
}
