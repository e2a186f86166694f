import { generateKeyPairSync, randomBytes, randomInt } from 'node:crypto';
import {
  appendFileSync,
  cpSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubeClient } from '../../src/kube/client/client.js';
import { loadKubeconfig } from '../../src/kube/auth/kubeconfig.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { controlPlaneBinaries } from './binaries.js';
import { authorityFrom, createAuthority, type Authority } from './pki.js';
import { Daemon, freePort, mustRun, run, type RunOptions } from './process.js';

const LOOPBACK = '127.0.0.1';
export const SERVER_USER = 'confighash';

const CONTROLLERS = [
  'deployment',
  'replicaset',
  'statefulset',
  'daemonset',
  'serviceaccount',
  'namespace',
  'garbagecollector',
  'clusterrole-aggregation',
];

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['ResponseStarted', 'ResponseComplete'],
  rules: [{ level: 'None', users: ['system:apiserver'] }, { level: 'Metadata' }],
};

export interface AuditedRequest {
  verb: string;
  requestURI: string;
  userAgent?: string;
  user: { username: string };
  objectRef?: { resource: string; namespace?: string; name?: string };
}

export interface ControlPlaneOptions {
  /** False leaves out kube-controller-manager, so no ReplicaSets or pods are made. */
  controllers?: boolean;
  /** Keeps the log that `requests` reads. It costs time, so benchmarks leave it off. */
  audit?: boolean;
  /** These come last, so they win. */
  apiServerArgs?: string[];
  /** More addresses for the API server's certificate. */
  addresses?: string[];
  /** More of kube-controller-manager's controllers. */
  moreControllers?: string[];
  /** Where its folder goes. */
  parent?: string;
}

/** All that is needed to use a control plane that is already running. */
export interface Access {
  folder: string;
  ports: { api: number; etcd: number; peer: number };
  authority: Parameters<typeof authorityFrom>[0];
  token: string;
  /** A second administrator, so that requests from `confighash serve` stand out in the audit log. */
  serverToken: string;
}

/** etcd, kube-apiserver and kube-controller-manager on loopback. With no kubelet, no pod runs. */
export class ControlPlane {
  readonly binaries = controlPlaneBinaries();
  /** Signs the API server's certificate, and any that a caller needs. */
  readonly authority: Authority;
  readonly ports: Access['ports'];
  readonly serverToken: string;
  readonly url: string;
  readonly etcdUrl: string;
  /** An administrator's. */
  readonly kubeconfig: string;
  readonly client: KubeClient;
  /** Services get loopback addresses, apart from those of other control planes. */
  readonly #serviceRange = `127.${randomInt(1, 255)}.${randomInt(1, 255)}.0/24`;
  readonly #daemons: Daemon[] = [];
  #etcd: Daemon | undefined;
  #apiServer: Daemon | undefined;
  #manager: Daemon | undefined;

  /** `folder` is for this user's files. `stop` removes it, and ends only what this user started. */
  constructor(
    private readonly access: Access,
    readonly folder = mkdtempSync(join(access.folder, 'user-')),
    private readonly options: ControlPlaneOptions = {},
  ) {
    this.authority = authorityFrom(access.authority);
    this.ports = access.ports;
    this.serverToken = access.serverToken;
    this.url = `https://${LOOPBACK}:${this.ports.api}`;
    this.etcdUrl = `http://${LOOPBACK}:${this.ports.etcd}`;
    this.kubeconfig = this.writeKubeconfig('admin', access.token);
    this.client = new KubeClient(loadKubeconfig({ kubeconfig: this.kubeconfig }));
  }

  static async start(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
    const access = {
      folder: mkdtempSync(join(options.parent ?? tmpdir(), 'confighash-')),
      ports: { api: await freePort(), etcd: await freePort(), peer: await freePort() },
      authority: await createAuthority(),
      token: randomBytes(16).toString('hex'),
      serverToken: randomBytes(16).toString('hex'),
    };
    const plane = new ControlPlane(access, access.folder, options);
    await plane.#boot().catch(async (error: unknown) => {
      await plane.stop();
      throw error;
    });
    return plane;
  }

  /** Leaves it running for others until this process ends. */
  share(): Access {
    this.client.close();
    for (const daemon of this.#daemons) daemon.unref();
    return this.access;
  }

  /** An administrator's. */
  get token(): string {
    return this.access.token;
  }

  get auditLog(): string {
    return join(this.access.folder, 'audit.log');
  }

  /** Writes a file in the control plane's own folder, and returns its path. */
  write(name: string, content: string | Buffer): string {
    const file = join(this.folder, name);
    writeFileSync(file, content, { mode: 0o600 });
    return file;
  }

  writeKubeconfig(name: string, token: string, server = this.url): string {
    const cluster = { server, 'certificate-authority-data': btoa(this.authority.cert) };
    return this.write(
      `${name}.kubeconfig`,
      JSON.stringify({
        apiVersion: 'v1',
        kind: 'Config',
        clusters: [{ name: 'local', cluster }],
        users: [{ name, user: { token } }],
        contexts: [{ name, context: { cluster: 'local', user: name } }],
        'current-context': name,
      }),
    );
  }

  /** A real token for an existing ServiceAccount. */
  async tokenFor(namespace: string, name: string, audiences?: string[]): Promise<string> {
    const path = `${resourcePath('v1', 'serviceaccounts', namespace, name)}/token`;
    const body = { spec: { audiences, expirationSeconds: 86_400 } };
    const { status } = await this.client.request<{ status: { token: string } }>('POST', path, {
      body,
    });
    return status.token;
  }

  /** The environment in which kubectl, Helm and confighash use this control plane and no other. */
  get env(): NodeJS.ProcessEnv {
    const homes = ['HELM_CACHE_HOME', 'HELM_CONFIG_HOME', 'HELM_DATA_HOME', 'KUBECACHEDIR'];
    const folders = homes.map((name) => [name, join(this.folder, name)] as const);
    return { KUBECONFIG: this.kubeconfig, KUBERC: 'off', ...Object.fromEntries(folders) };
  }

  /** Throws if kubectl fails. */
  kubectl(args: string[], options: RunOptions = {}) {
    return mustRun(this.binaries.kubectl, args, {
      ...options,
      env: { ...this.env, ...options.env },
    });
  }

  /** Runs any program against this control plane, and returns its result even if it fails. */
  run(program: string, args: string[], options: RunOptions = {}) {
    return run(program, args, { ...options, env: { ...this.env, ...options.env } });
  }

  /** Starts a program that ends with the control plane. */
  spawn(name: string, program: string, args: string[], env?: NodeJS.ProcessEnv): Daemon {
    const logFile = join(this.folder, `${name}-${this.#daemons.length}.log`);
    const daemon = new Daemon(program, args, logFile, env);
    this.#daemons.push(daemon);
    return daemon;
  }

  /** Every request that the API server has received, if `audit` is on. */
  requests(): AuditedRequest[] {
    const lines = readFileSync(this.auditLog, 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line) as AuditedRequest);
  }

  async restartApiServer(): Promise<void> {
    await this.#apiServer?.stop('SIGKILL');
    await this.#startApiServer();
  }

  /** Backs etcd up. The function that it returns restores that, and restarts the API server. */
  backUp(): () => Promise<void> {
    const [data, copy] = [join(this.folder, 'etcd'), join(this.folder, 'backup')];
    cpSync(data, copy, { recursive: true });
    return async () => {
      await Promise.all([this.#apiServer?.stop('SIGKILL'), this.#etcd?.stop('SIGKILL')]);
      rmSync(data, { recursive: true });
      renameSync(copy, data);
      await this.#startEtcd();
      await this.#startApiServer();
    };
  }

  async stop(): Promise<void> {
    this.client.close();
    await Promise.all(this.#daemons.map((daemon) => daemon.stop('SIGKILL')));
    rmSync(this.folder, { recursive: true, force: true });
  }

  async #boot(): Promise<void> {
    const serving = await this.authority.issue([
      LOOPBACK,
      'localhost',
      ...(this.options.addresses ?? []),
    ]);
    this.write('apiserver.crt', serving.cert);
    this.write('apiserver.key', serving.key);
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    this.write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
    this.write(
      'tokens.csv',
      `${this.access.token},admin,admin,system:masters\n${this.serverToken},${SERVER_USER},server,system:masters\n`,
    );
    await this.#startEtcd();
    await this.#startApiServer();
    if (this.options.controllers !== false) await this.restartControllers();
  }

  /** After an outage the controller manager backs off for up to a minute, and a new one doesn't. */
  async restartControllers(): Promise<void> {
    await this.#manager?.stop('SIGKILL');
    this.#manager = this.spawn('controllers', this.binaries['kube-controller-manager'], [
      `--kubeconfig=${this.kubeconfig}`,
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=200',
      '--kube-api-burst=400',
      `--root-ca-file=${this.write('root-ca.crt', this.authority.cert)}`,
      `--controllers=${[...CONTROLLERS, ...(this.options.moreControllers ?? [])].join(',')}`,
    ]);
    const account = resourcePath('v1', 'serviceaccounts', 'default', 'default');
    await this.#manager.until('running controller manager', () => this.client.get(account));
  }

  async #startEtcd(): Promise<void> {
    const peerUrl = `http://${LOOPBACK}:${this.ports.peer}`;
    this.#etcd = this.spawn('etcd', this.binaries.etcd, [
      `--data-dir=${join(this.folder, 'etcd')}`,
      `--listen-client-urls=${this.etcdUrl}`,
      `--advertise-client-urls=${this.etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      `--quota-backend-bytes=${4 * 1024 ** 3}`,
    ]);
    await this.#etcd.until('healthy etcd', async () => (await fetch(`${this.etcdUrl}/health`)).ok);
  }

  async #startApiServer(): Promise<void> {
    const file = (name: string) => join(this.folder, name);
    const audit = [
      `--audit-policy-file=${this.write('audit.json', JSON.stringify(AUDIT_POLICY))}`,
      `--audit-log-path=${this.auditLog}`,
      '--audit-log-maxsize=4096',
    ];
    // An audit log that exists is opened to append, so it can be emptied while the server runs.
    appendFileSync(this.auditLog, '');
    this.#apiServer = this.spawn('apiserver', this.binaries['kube-apiserver'], [
      `--etcd-servers=${this.etcdUrl}`,
      `--bind-address=${LOOPBACK}`,
      `--advertise-address=${LOOPBACK}`,
      `--secure-port=${this.ports.api}`,
      `--tls-cert-file=${file('apiserver.crt')}`,
      `--tls-private-key-file=${file('apiserver.key')}`,
      `--token-auth-file=${file('tokens.csv')}`,
      '--authorization-mode=RBAC',
      '--endpoint-reconciler-type=none',
      '--allow-privileged=true',
      `--service-cluster-ip-range=${this.#serviceRange}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${file('accounts.key')}`,
      `--service-account-signing-key-file=${file('accounts.key')}`,
      ...(this.options.audit ? audit : []),
      ...(this.options.apiServerArgs ?? []),
    ]);
    await this.#apiServer.until('ready API server', () => this.client.text('/readyz'));
  }
}
