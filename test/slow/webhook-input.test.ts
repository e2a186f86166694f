import { afterEach, beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, secret, stampOf, workload } from '../support/objects.js';
import { postToWebhook, reviewOf } from '../support/reviews.js';

needs('control-plane')('the webhook port, with a 128 MB heap', () => {
  const cluster = useCluster({ serve: [], controllers: false });
  const web = workload('Deployment', 'web', reading('secret/db'));
  const post = (body, options?) => postToWebhook(cluster.plane, cluster.replica, body, options);
  let scene;
  const review = (object = web, fields?) => reviewOf(object, scene.namespace, fields);

  beforeAll(async () => {
    await cluster.restart([], { env: { NODE_OPTIONS: '--max-old-space-size=128' } });
    scene = await cluster.scene();
    await scene.put(secret('db', { p: '1' }));
  });
  afterEach(() => expect(cluster.replica.daemon.output()).not.toContain('out of memory'));

  test.each([
    ['', 400, /not valid JSON/],
    ['{"apiVersion":', 400, /not valid JSON/],
    ['[]', 400, /not a JSON object/],
    [{ apiVersion: 'admission.k8s.io/v1beta1' }, 400, /apiVersion must be admission.k8s.io\/v1$/],
    [{ apiVersion: 'admission.k8s.io/v1', kind: 'Pod' }, 400, /kind must be AdmissionReview/],
    [{ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' }, 400, /request must be/],
    [
      { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: {} },
      400,
      /request.uid/,
    ],
  ])('refuses %j and names the cause', async (body, status, message) => {
    expect(await post(body)).toEqual({
      status,
      body: { code: status, message: expect.stringMatching(message) },
    });
  });

  test('refuses a body that is too large before it is sent', async () => {
    const headers = { 'content-length': 20 * 1024 * 1024 + 1 };
    expect((await post('', { headers, headersOnly: true })).body).toEqual({
      code: 413,
      message: 'the body is over 20 MiB',
    });
  });

  test('refuses shapes that would fill its memory', async () => {
    expect((await post('['.repeat(15_000_000))).body).toEqual({
      code: 400,
      message: 'the body nests over 100 deep',
    });
    expect((await post(`[${'{},'.repeat(6_000_000)}{}]`)).status).toBe(413);
  });

  test.each([
    ['another kind', { kind: { group: '', kind: 'Pod' } }],
    ['a namesake in another group', { kind: { group: 'example.com', kind: 'Deployment' } }],
    ['a subresource', { subResource: 'status' }],
    ['a deletion', { operation: 'DELETE', object: null }],
    ['a namespace that is not enabled', { namespace: 'default' }],
    ['a namespace that is no name', { namespace: '../secrets' }],
  ])('lets %s pass untouched', async (_title, fields) => {
    expect((await post(review(web, fields))).body.response).toEqual({ uid: 'id', allowed: true });
  });

  test.each([
    7,
    {},
    { spec: { template: { spec: { containers: 7 } } } },
    { metadata: { annotations: { a: 1 } } },
  ])('allows the malformed object %j', async (object) => {
    const { response } = (await post(review(web, { object }))).body;
    expect([response.allowed, response.patch]).toEqual([true, undefined]);
  });

  test('stamps a workload with a __proto__ key, and a review of over 18 MB from the API server', async () => {
    const args = (count) => Array.from({ length: count }, () => '<'.repeat(10_000));
    const big = workload('StatefulSet', 'big', reading('secret/db'));
    big.spec.template.spec.containers[0].args = args(150);
    big.spec.template.spec.containers[0].env = [{ name: '__proto__', value: '1' }];
    await cluster.plane.client.request('POST', scene.path(big, false), { body: big });
    const before = stampOf(await scene.get(big));
    await scene.put(secret('db', { p: '2' }));
    await scene.event(big, 'ConfigChanged');
    expect([before, stampOf(await scene.get(big))].filter(Boolean)).toHaveLength(2);
    expect(await cluster.replica.metric('confighash_webhook_unreachable_total')).toBe(0);
    const body = JSON.stringify(review()).replace('"image"', '"__proto__":{"x":1},"image"');
    expect((await post(body)).body.response.patchType).toBe('JSONPatch');
  });

  test('a workload with too many sources is allowed with a warning', async () => {
    const ids = Array.from({ length: 1001 }, (_, index) => `secret/s${index}`);
    const { response } = (await post(review(workload('Deployment', 'many', reading(...ids))))).body;
    expect(response).toEqual({
      uid: 'id',
      allowed: true,
      warnings: [expect.stringContaining('over the limit of 1000')],
    });
  });

  test('a flood of huge reviews is turned away while normal ones are answered', async () => {
    const huge = Buffer.from(JSON.stringify(review(web, { padding: 'x'.repeat(19_000_000) })));
    // A refusal can close the connection while the body is still being sent.
    const flood = Promise.all(
      Array.from({ length: 20 }, () =>
        post(huge).then(
          ({ status }) => status,
          () => 429,
        ),
      ),
    );
    const normal = await Promise.all(Array.from({ length: 50 }, () => post(review())));
    expect(new Set(normal.map(({ body }) => body.response.patchType))).toEqual(
      new Set(['JSONPatch']),
    );
    expect(new Set(await flood)).toEqual(new Set([200, 429]));
    await waitFor('room for another', async () => (await post(huge)).status === 200);
  });
});
