// The requests that Cuttle makes of a cluster. The Role in deploy/kubernetes allows these and no others.

import { PassThrough } from 'node:stream';
import * as k8s from '@kubernetes/client-node';
import * as z from 'zod';
import { messageOf } from '../../../wire/errors.js';

export const REQUEST_MS = 30_000;
export const [NOT_FOUND, CONFLICT] = [404, 409];

const status = z.object({ message: z.string() });

/** Never the context that someone last used with kubectl: that may be any cluster. */
export function kubeConfigOf(env: NodeJS.ProcessEnv): k8s.KubeConfig {
  const config = new k8s.KubeConfig();
  if (!env.KUBECONFIG && !env.KUBERNETES_SERVICE_HOST)
    throw new Error(
      'CUTTLE_SANDBOX=kubernetes needs a cluster. Run Cuttle in a pod, or set KUBECONFIG to a file.',
    );
  try {
    if (env.KUBECONFIG) config.loadFromFile(env.KUBECONFIG);
    else config.loadFromCluster();
    if (!config.getCurrentCluster()) throw new Error('It has no current context.');
  } catch (error) {
    throw new Error(`KUBECONFIG: ${messageOf(error)}`);
  }
  return config;
}

/** The API server's own words, without the headers that the client adds. */
export function reasonOf(error: unknown): string {
  try {
    return status.parse(error instanceof k8s.ApiException ? JSON.parse(error.body) : error).message;
  } catch {
    return messageOf(error);
  }
}

export function hasStatus(error: unknown, ...codes: number[]): boolean {
  return error instanceof k8s.ApiException && codes.includes(error.code);
}

/** The pods of one namespace. A change to a pod is made only if the pod is still as it was read. */
export class Pods {
  private readonly core: k8s.CoreV1Api;
  private readonly networking: k8s.NetworkingV1Api;

  constructor(
    readonly config: k8s.KubeConfig,
    readonly namespace: string,
  ) {
    const withDeadline = async (request: k8s.RequestContext): Promise<k8s.RequestContext> => {
      request.setSignal(AbortSignal.timeout(REQUEST_MS));
      return request;
    };
    const configuration = k8s.createConfiguration({
      baseServer: new k8s.ServerConfiguration(config.getCurrentCluster()?.server ?? '', {}),
      authMethods: { default: config },
      promiseMiddleware: [{ pre: withDeadline, post: async (response) => response }],
    });
    this.core = new k8s.CoreV1Api(configuration);
    this.networking = new k8s.NetworkingV1Api(configuration);
  }

  async policies(): Promise<k8s.V1NetworkPolicy[]> {
    return (await this.networking.listNamespacedNetworkPolicy({ namespace: this.namespace })).items;
  }

  create(body: k8s.V1Pod, dryRun?: 'All'): Promise<k8s.V1Pod> {
    return this.core.createNamespacedPod({
      namespace: this.namespace,
      body,
      dryRun,
      fieldValidation: 'Strict',
    });
  }

  async list(labelSelector: string): Promise<k8s.V1Pod[]> {
    return (await this.core.listNamespacedPod({ namespace: this.namespace, labelSelector })).items;
  }

  read(name: string): Promise<k8s.V1Pod | undefined> {
    return this.core.readNamespacedPod({ namespace: this.namespace, name }).catch(unlessGone);
  }

  async annotate({ metadata = {} }: k8s.V1Pod, annotations: Record<string, string>): Promise<void> {
    const { name = '', resourceVersion } = metadata;
    const body = [
      { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
      { op: 'add', path: '/metadata/annotations', value: { ...metadata.annotations, ...annotations } },
    ];
    await this.core.patchNamespacedPod({ namespace: this.namespace, name, body });
  }

  async delete({ metadata: { name = '', resourceVersion } = {} }: k8s.V1Pod): Promise<void> {
    const body = { preconditions: { resourceVersion } };
    await this.core.deleteNamespacedPod({ namespace: this.namespace, name, body }).catch(unlessGone);
  }

  /** The pod as it is, and after each change, until `signal` aborts. */
  async *changes(name: string, signal: AbortSignal): AsyncGenerator<k8s.V1Pod> {
    const path = `/api/v1/namespaces/${this.namespace}/pods`;
    // The API server may end a watch at any time.
    while (true) {
      const seen = new PassThrough({ objectMode: true, signal }).on('error', () => {});
      const watch = await new k8s.Watch(this.config).watch(
        path,
        { fieldSelector: `metadata.name=${name}` },
        (_, pod) => seen.write(pod),
        (error) => (error ? seen.destroy(error) : seen.end()),
      );
      try {
        yield* seen;
      } finally {
        watch.abort();
      }
    }
  }
}

function unlessGone(error: unknown): undefined {
  if (!hasStatus(error, NOT_FOUND)) throw error;
}
