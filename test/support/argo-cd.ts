/** The real Argo CD, for test/interop: Redis, the repo server, the controller and the API server. */
import { symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { find, toolBinary } from '../../dev/cluster/binaries.js';
import { freePort, waitFor } from '../../dev/cluster/process.js';
import { interopPath } from '../../dev/interop/neighbours.js';
import { Repository } from './git.js';
import { installCrdsOf, startProgram } from './neighbours.js';
import { configMap, secret } from './objects.js';

const ARGO = 'argoproj.io/v1alpha1';
const ANY = [{ group: '*', kind: '*' }];

/** `settings` is the data of `argocd-cm`. Gives the scene that it runs in, and its API's URL. */
export async function startArgoCd(cluster, settings) {
  const { plane } = cluster;
  await installCrdsOf(plane, 'argo-cd');
  const home = await cluster.scene({ enabled: false, name: 'argocd' });
  const labels = { 'app.kubernetes.io/part-of': 'argocd' };
  const config = {
    bearerToken: plane.serverToken,
    // As `base64` writes it: in lines.
    tlsClientConfig: { caData: btoa(plane.authority.cert).replace(/.{76}/g, '$&\n') },
  };
  await home.put(
    configMap('argocd-cm', { 'cluster.inClusterEnabled': 'false', ...settings }, { labels }),
    configMap('argocd-rbac-cm', { 'policy.default': 'role:admin' }, { labels }),
    secret('argocd-secret', { 'server.secretkey': 'test' }, { labels }),
    secret(
      'local',
      { server: plane.url, config: JSON.stringify(config) },
      { labels: { 'argocd.argoproj.io/secret-type': 'cluster' } },
    ),
    {
      apiVersion: ARGO,
      kind: 'AppProject',
      metadata: { name: 'default' },
      spec: {
        sourceRepos: ['*'],
        destinations: [{ server: '*', namespace: '*' }],
        clusterResourceWhitelist: ANY,
      },
    },
  );

  const [redis, repo, api, closed] = await Promise.all([1, 2, 3, 4].map(freePort));
  const inMemory = ['--bind', '127.0.0.1', '--port', String(redis), '--save', ''];
  plane.spawn('redis', find('redis-server'), inMemory);
  symlinkSync(toolBinary('helm4'), join(plane.folder, 'helm'));
  const start = (name, ...args) =>
    startProgram(plane, 'argocd', [`--redis=127.0.0.1:${redis}`, '--otlp-address=', ...args], {
      ARGOCD_BINARY_NAME: name,
      ARGOCD_GPG_ENABLED: 'false',
      PATH: [interopPath(), plane.folder, process.env.PATH].join(delimiter),
    });
  const client = ['-n=argocd', `--repo-server=127.0.0.1:${repo}`, '--repo-server-plaintext'];
  const at = (port) => ['--address=127.0.0.1', `--port=${port}`];
  start('argocd-repo-server', ...at(repo), '--disable-tls', '--client-ca-path=');
  start('argocd-application-controller', ...client, `--commit-server=127.0.0.1:${closed}`);
  const server = start('argocd-server', ...client, ...at(api), '--insecure', '--disable-auth');
  const url = `http://127.0.0.1:${api}`;
  await server.until("Argo CD's API", async () => (await fetch(`${url}/healthz`)).ok);
  return { home, url };
}

/** An Application that syncs a repository of its own into a namespace. */
export class Application {
  /** `spec` is added to the Application's. */
  constructor(home, namespace, { source = {}, syncPolicy = {} } = {}) {
    this.home = home;
    this.repository = new Repository(join(home.plane.folder, 'git', namespace));
    this.manifest = {
      apiVersion: ARGO,
      kind: 'Application',
      metadata: { name: namespace },
      spec: {
        project: 'default',
        source: { repoURL: `file://${this.repository.folder}`, path: '.', ...source },
        destination: { server: home.plane.url, namespace },
        syncPolicy: { automated: { selfHeal: true, prune: true }, ...syncPolicy },
      },
    };
  }

  /** Commits these objects, or else the files as they are, and tells Argo CD as a push would. */
  async push(objects?) {
    this.revision = await (objects
      ? this.repository.commit(objects)
      : this.repository.commitFiles());
    await this.home.put(this.manifest);
    await this.refresh();
  }

  /** Pushes, and returns once that commit has been synced. */
  async commit(objects?) {
    await this.push(objects);
    await this.synced();
  }

  synced() {
    return this.until('the sync', ({ operationState: { phase, syncResult } }) => {
      return phase === 'Succeeded' && syncResult.revision === this.revision;
    });
  }

  async refresh() {
    await this.home.annotate(this.manifest, { 'argocd.argoproj.io/refresh': 'normal' });
    const isDone = ({ metadata }) => !metadata.annotations?.['argocd.argoproj.io/refresh'];
    await waitFor('a refresh', async () => isDone(await this.home.get(this.manifest)), 120_000);
  }

  /** Waits for a state such as `Synced Healthy`. */
  shows(state) {
    return this.until(state, ({ sync, health }) => `${sync.status} ${health.status}` === state);
  }

  /** Gives the status once it passes a check. */
  until(what, check) {
    const look = async () => {
      const { status } = await this.home.get(this.manifest);
      if (status?.operationState && check(status)) return status;
      const { sync, health, conditions, operationState } = status;
      const { phase, message } = operationState ?? {};
      throw new Error(JSON.stringify([sync.status, health.status, phase, message, conditions]));
    };
    return waitFor(what, look, 150_000);
  }
}
