// confighash runs as the chart's ServiceAccount here, since flow control exempts an administrator.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import pMap from 'p-map';
import { waitFor } from '../../dev/cluster/process.js';
import {
  registerConfighash,
  registerWebhook,
  webhookPath,
} from '../../dev/cluster/registration.js';
import { OWN_NAMESPACE, Replica } from '../../dev/cluster/replica.js';
import { ENABLED } from '../../src/base/names.js';
import { KubeClient } from '../../src/kube/client/client.js';
import { loadKubeconfig } from '../../src/kube/auth/kubeconfig.js';
import { objectPath } from '../../src/kube/client/paths.js';
import { HashKey } from '../../src/sources/key.js';
import { sleep } from '../../src/support/time.js';
import { chartAccount } from '../support/chart.js';
import { QUICK, useCluster } from '../support/cluster.js';
import { startHoldingProxy } from '../support/holding-proxy.js';
import { needs, withPolicies } from '../support/needs.js';
import {
  allOf,
  base64,
  configMap,
  reading,
  recordOf,
  secret,
  stampOf,
  workload,
} from '../support/objects.js';
import { reviewOf } from '../support/reviews.js';

const range = (count) => Array.from({ length: count }, (_, index) => index);
const app = (name, options = reading('secret/db')) => workload('Deployment', name, options);
const db = (p) => secret('db', { p });
const optional = (count) => ({
  envFrom: range(count).map((index) => allOf(`configmap/c${index}`, true)),
});
const UPDATES = {
  apiGroups: ['apps'],
  apiVersions: ['v1'],
  operations: ['UPDATE'],
  resources: ['deployments'],
};
const ADMISSION = 'admissionregistration.k8s.io/v1';

needs('control-plane', 'helm3')('under load', () => {
  const cluster = useCluster({ own: true, controllers: false });
  const cleanUps = [];
  let token;

  const serve = (args = [], { url = undefined, env = undefined } = {}) =>
    cluster.restart(args, { kubeconfig: cluster.plane.writeKubeconfig('chart', token, url), env });
  const behindProxy = async () => {
    const proxy = await startHoldingProxy(cluster.plane);
    await serve([], proxy);
    cleanUps.push(async () => (await serve(), proxy.close()));
    return proxy;
  };
  const standing = async (scene) =>
    JSON.parse((await cluster.confighash(['status', '-n', scene.namespace, '-ojson'])).stdout)
      .items[0];
  const rolled = (scene, object) =>
    waitFor('the roll', async () => (await scene.rolls([object]))[0], 90_000);
  const within = ({ namespace }) => ({ matchLabels: { 'kubernetes.io/metadata.name': namespace } });
  const replaceKey = async () => {
    const bytes = randomBytes(32);
    const options = {
      contentType: 'application/merge-patch+json',
      body: { data: { key: base64(bytes) } },
    };
    await cluster.plane.client.request(
      'PATCH',
      objectPath('secret', OWN_NAMESPACE, 'confighash-key'),
      options,
    );
    return new HashKey(bytes).id;
  };

  beforeAll(async () => {
    token = await chartAccount(cluster.plane);
    await serve();
    await registerConfighash(cluster.plane, cluster.replica);
  });
  afterEach(async () => {
    for (const cleanUp of cleanUps.splice(0)) await cleanUp();
  });

  test('a roll does not wait for 80 writes that hang (L1)', async () => {
    const [troubled, healthy] = [await cluster.scene(), await cluster.scene()];
    await troubled.put(db('1'), ...range(80).map((index) => app(`app-${index}`)));
    await healthy.put(db('1'), app('web'));
    const silent = await startHoldingProxy(cluster.plane);
    silent.hold(/./);
    const webhook = {
      name: 'hangs.example.com',
      clientConfig: { url: silent.url, caBundle: btoa(cluster.plane.authority.cert) },
      rules: [UPDATES],
      namespaceSelector: within(troubled),
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      timeoutSeconds: 30,
    };
    const hangs = {
      apiVersion: ADMISSION,
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'hangs' },
      webhooks: [webhook],
    };
    await troubled.kubectl(['apply', '-f-'], hangs);
    cleanUps.push(
      async () => (
        await troubled.enable(false),
        await troubled.kubectl(['delete', '-f-'], hangs),
        silent.close()
      ),
    );
    await healthy.settled();
    await troubled.put(db('2'));
    await waitFor('the writes to hang', () => silent.held.size >= 16);
    const hanging = [...silent.held];
    await healthy.put(db('2'));
    await rolled(healthy, app('web'));
    expect(hanging.every((each) => silent.held.has(each))).toBe(true);
  });

  withPolicies('a write that a policy denies is told in an Event and by status (L2)', async () => {
    const scene = await cluster.scene();
    await scene.put(db('1'), app('web'));
    const named = { apiVersion: ADMISSION, metadata: { name: 'freeze' } };
    const policy = [
      {
        ...named,
        kind: 'ValidatingAdmissionPolicy',
        spec: {
          matchConstraints: { resourceRules: [UPDATES] },
          validations: [{ expression: 'false', message: 'change freeze' }],
        },
      },
      {
        ...named,
        kind: 'ValidatingAdmissionPolicyBinding',
        spec: {
          policyName: 'freeze',
          validationActions: ['Deny'],
          matchResources: { namespaceSelector: within(scene) },
        },
      },
    ];
    await scene.kubectl(['apply', '-f-'], ...policy);
    await waitFor('the policy', () =>
      scene.patch(app('web'), {}).then(
        () => false,
        () => true,
      ),
    );
    await scene.put(db('2'));
    expect(await scene.event(app('web'), 'WriteFailed')).toMatchObject({
      type: 'Warning',
      message: expect.stringContaining('change freeze'),
    });
    expect(await standing(scene)).toMatchObject({
      state: 'pending',
      reason: expect.stringMatching(/secret\/db changed; .*change freeze/),
    });
    await scene.kubectl(['delete', '-f-'], ...policy);
    await rolled(scene, app('web'));
    expect(await scene.events(app('web'), 'WriteFailed')).toHaveLength(1);
  });

  test('a slow answer does not bring an older key back (L3a)', async () => {
    const proxy = await behindProxy();
    await (await cluster.scene()).settled();
    proxy.hold(/secrets\/confighash-key$/, 'answer');
    await replaceKey();
    await waitFor('the first read', () => proxy.held.size);
    proxy.hold(undefined);
    const newest = `confighash_key_info{key_id="${await replaceKey()}"}`;
    await waitFor('the newest key', () => cluster.replica.metric(newest));
    proxy.release();
    await (await cluster.scene()).settled();
    expect(await cluster.replica.metric(newest)).toBe(1);
  });

  test('ConfigMaps of very many keys are followed in little memory, and hold up no deploy (L4)', async () => {
    await serve([], { env: { NODE_OPTIONS: '--max-old-space-size=128' } });
    const [scene, other] = [await cluster.scene({ enabled: false }), await cluster.scene()];
    const big = (name, count, extra = {}) =>
      configMap(name, {
        ...Object.fromEntries(range(count).map((index) => [`k${index}`, ''])),
        ...extra,
      });
    const store = (body, method = 'POST') =>
      cluster.plane.client.request(method, scene.path(body, method === 'PUT'), { body });
    const globs = range(256)
      .map((index) => `configmap/big:*k*x${index}*`)
      .join(',');
    const ids = range(12).map((index) => `configmap/more-${index}`);
    const [picky, greedy] = [
      app('picky', {
        ...reading('configmap/big'),
        annotations: { 'confighash.dev/ignore-sources': globs },
      }),
      app('greedy', reading(...ids)),
    ];
    for (const body of [
      big('big', 60_000),
      ...ids.map((id) => big(id.split('/')[1], 50_000)),
      picky,
      greedy,
    ])
      await store(body);
    await other.put(db('1'));
    await scene.enable();

    const stamps = [];
    const deploy = async () => stamps.push(stampOf(await other.put(app(`web-${stamps.length}`))));
    const isRecorded = async () =>
      (await Promise.all([picky, greedy].map((each) => scene.get(each)))).every(recordOf);
    await waitFor('their records', async () => (await deploy()) && isRecorded(), 150_000);
    expect(new Set(stamps)).toEqual(new Set([expect.any(String)]));
    await store(big('big', 60_000, { kx1: 'ignored' }), 'PUT');
    await store(big('more-3', 50_000, { k1: 'changed' }), 'PUT');
    await rolled(scene, greedy);
    expect([await scene.rolls([picky]), cluster.replica.daemon.running]).toEqual([[0], true]);
    await scene.enable(false);
    await serve();
  }, 300_000);

  test('a workload with too many sources is accepted, left out and not retried (L5b, L7a)', async () => {
    const scene = await cluster.scene();
    await scene.put(app('web', optional(60)));
    const body = app('web', {
      ...optional(1001),
      annotations: { pad: 'x'.repeat(255 * 1024 - 100) },
    });
    const errors = await cluster.replica.metric('confighash_reconcile_errors_total');
    await cluster.plane.client.request('PUT', scene.path(body), { body });
    expect((await scene.event(body, 'NotWatched')).message).toMatch(/1001 sources/);
    expect(await standing(scene)).toMatchObject({
      state: 'left-out',
      reason: expect.stringMatching(/1001 sources/),
    });
    await scene.settled();
    expect(await cluster.replica.metric('confighash_reconcile_errors_total')).toBe(errors);
  });

  test.each([
    ['only its own webhook', false],
    ['both webhooks', true],
  ])(
    'a second installation stops writing and says so, with %s (L6)',
    async (_title, hasWebhook) => {
      const scene = await cluster.scene();
      await scene.put(db('1'), app('web'));
      const kubeconfig = cluster.plane.writeKubeconfig(
        'second',
        await chartAccount(cluster.plane, 'second'),
      );
      const second = await Replica.start(cluster.plane, {
        kubeconfig,
        args: [...QUICK, '--namespace=second', `--namespaces=${scene.namespace}`],
      });
      cleanUps.push(() => second.daemon.stop());
      if (hasWebhook) {
        await registerWebhook(cluster.plane, {
          name: 'second',
          url: second.webhookUrl,
          label: ENABLED,
        });
        cleanUps.push(() => cluster.plane.client.request('DELETE', webhookPath('second')));
      }
      expect((await scene.event(app('web'), 'InstallationClash')).type).toBe('Warning');
      const patches = () =>
        cluster.plane
          .requests()
          .filter(
            ({ verb, objectRef }) => verb === 'patch' && objectRef.namespace === scene.namespace,
          ).length;
      await sleep(3000);
      const before = patches();
      await sleep(3000);
      expect(patches()).toBe(before);
    },
  );

  /**
   * Starts a review of 120 sources, and resolves once its first 16 reads hang. It calls the webhook
   * directly: the API server gives up after 5 s, which a busy machine can miss.
   */
  async function startSlowReview(timeout) {
    const proxy = await behindProxy();
    const scene = await cluster.scene();
    await pMap(range(120), (index) => scene.put(configMap(`c${index}`, {})), { concurrency: 8 });
    const sources = new RegExp(`/${scene.namespace}/configmaps/c\\d`);
    proxy.hold(sources);
    const call = request(`${cluster.replica.webhookUrl}?timeout=${timeout}`, {
      method: 'POST',
      ca: cluster.plane.authority.cert,
      headers: { 'content-type': 'application/json' },
    });
    const response = once(call, 'response').then(([body]) => json(body));
    call.end(JSON.stringify(reviewOf(app('web', optional(120)), scene.namespace)));
    const reads = () => proxy.seen.filter((url) => sources.test(url)).length;
    await waitFor('the first reads', () => reads() >= 16);
    return {
      call,
      response,
      async readsAfterRelease() {
        proxy.release();
        await scene.settled();
        return reads();
      },
    };
  }

  test('no read begins after the answer to a review (L7b)', async () => {
    const { response, readsAfterRelease } = await startSlowReview('10s');
    expect((await response).response.warnings).toEqual([
      expect.stringContaining('reads took too long'),
    ]);
    expect(await readsAfterRelease()).toBe(16);
  });

  test('no read begins after the caller has given up on a review', async () => {
    const { call, response, readsAfterRelease } = await startSlowReview('30s');
    call.destroy();
    await expect(response).rejects.toThrow('socket hang up');
    // A later request shows that the replica has got as far as the closed connection.
    await cluster.replica.metrics();
    expect(await readsAfterRelease()).toBe(16);
  });

  test("the webhook's reads have a priority level of their own, so a burst of deploys is stamped (C1)", async () => {
    const { plane } = cluster;
    const scene = await cluster.scene();
    await scene.put(db('1'));
    await scene.kubectl(['create', 'serviceaccount', 'deployer']);
    await scene.kubectl([
      'create',
      'rolebinding',
      'deployer',
      '--clusterrole=cluster-admin',
      `--serviceaccount=${scene.namespace}:deployer`,
    ]);
    const kubeconfig = plane.writeKubeconfig(
      'deployer',
      await plane.tokenFor(scene.namespace, 'deployer'),
    );
    const deployer = new KubeClient(loadKubeconfig({ kubeconfig }));
    cleanUps.push(() => deployer.close());
    const create = (index) =>
      deployer.request('POST', scene.path(app('web'), false), { body: app(`web-${index}`) });
    await waitFor('its rights', () => create('first'));
    await Promise.all(range(100).map(() => deployer.get('/version')));
    // Every 10 s the API server lends the seats of an idle level to the others.
    await sleep(11_000);
    expect((await Promise.all(range(100).map(create))).filter(stampOf)).toHaveLength(100);
    const dispatched =
      /^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="confighash-system",priority_level="workload-high"\}/m;
    expect(await plane.client.text('/metrics', { accept: 'text/plain' })).toMatch(dispatched);
  });

  test('a new source that replaces an immutable one rolls with a warning (C6)', async () => {
    const scene = await cluster.scene();
    await scene.put({ ...db('1'), immutable: true }, app('web'));
    await scene.settled();
    await scene.delete(db('1'));
    await scene.put(db('2'));
    expect((await scene.event(app('web'), 'ImmutableReplaced')).message).toMatch(
      /^secret\/db is or was immutable/,
    );
  });

  test('a write that cannot roll costs no read', async () => {
    const scene = await cluster.scene();
    await scene.put(secret('counted', {}), app('web', reading('secret/counted')));
    await scene.settled();
    const reads = () =>
      cluster.plane
        .requests()
        .filter(({ verb, objectRef }) => verb === 'get' && objectRef?.name === 'counted').length;
    const before = reads();
    await scene.annotate(app('web'), { team: 'shop' });
    await scene.patch(app('web'), { spec: { replicas: 3 } });
    expect(reads()).toBe(before);
    await scene.annotate(app('web'), { 'confighash.dev/ignore-sources': 'secret/counted:nonce' });
    expect(reads()).toBeGreaterThan(before);
  });

  test('a restart reads sources by the page, but never a page of large ones', async () => {
    const scene = await cluster.scene();
    const sources = range(20).flatMap((index) => [
      configMap(`c${index}`, { a: '1' }),
      secret(`s${index}`, { a: 'x'.repeat(400_000) }),
    ]);
    const apps = range(20).map((index) =>
      app(`app-${index}`, reading(`configmap/c${index}`, `secret/s${index}`)),
    );
    await scene.put(...sources, ...apps);
    await cluster.replica.daemon.stop();
    await scene.put(configMap('c7', { a: '2' }), secret('s9', { a: '2' }));
    const before = cluster.plane.requests().length;
    await serve();
    for (const index of [7, 9]) await rolled(scene, apps[index]);
    await scene.settled();
    const gets = cluster.plane
      .requests()
      .slice(before)
      .filter(({ verb, objectRef }) => verb === 'get' && objectRef?.namespace === scene.namespace);
    const names = new Set(gets.map(({ objectRef }) => objectRef.name));
    expect([names.has('c0'), names.has('s0')]).toEqual([false, true]);
    expect((await scene.rolls(apps)).filter(Boolean)).toHaveLength(2);
  });

  test('after etcd is restored, a Secret, a namespace and the key are still followed (C3)', async () => {
    const [scene, later] = [await cluster.scene(), await cluster.scene({ enabled: false })];
    const before = stampOf(await scene.put(db('1'), app('web')));
    await later.put(db('1'), app('web'));
    await scene.settled();
    const restore = cluster.plane.backUp();
    for (const index of range(500)) await scene.put(secret('noise', { index: String(index) }));
    await later.patchNamespace({ labels: { noise: 'true' } });
    await scene.patchNamespace({ labels: { noise: 'true' } });
    await restore();

    const soon = (what, check) => waitFor(what, check, 60_000);
    await scene.put(db('2'));
    await soon('the roll', async () => stampOf(await scene.get(app('web'))) !== before);
    await later.enable();
    await soon('adoption', async () => recordOf(await later.get(app('web'))));
    const key = await replaceKey();
    await soon('the key', async () => recordOf(await later.get(app('web'))).key === key);
  });
});
