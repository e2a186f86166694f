import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { sleep } from '../../src/support/time.js';
import { ALIAS_BOMB, argoSecret, kubeSecret } from '../support/cluster-configs.js';
import { useCluster } from '../support/cluster.js';
import { Caller } from '../support/hash-api.js';
import { startHoldingProxy } from '../support/holding-proxy.js';
import { needs } from '../support/needs.js';
import { configMap, reading, secret, workload } from '../support/objects.js';
import { postToWebhook, reviewOf } from '../support/reviews.js';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const messages = (answers) => new Set(answers.map(({ body }) => body?.message));

needs('control-plane')('the API port, with a 128 MB heap', () => {
  const cluster = useCluster({ controllers: false });
  const at = (path, namespace = 'fleet') => `/v1/namespaces/${namespace}/${path}`;
  const callers = (count) => Promise.all(times(count, () => Caller.create(cluster)));
  const create = (where, body) =>
    cluster.plane.client.request('POST', where.path(body, false), { body });
  let scene, caller, proxy;

  /** Whether the webhook stamps a workload, which it can't if its reads are late. */
  async function admits() {
    const review = reviewOf(workload('Deployment', 'web', reading('secret/db')), 'fleet');
    const { response } = (await postToWebhook(cluster.plane, cluster.replica, review)).body;
    return response.patchType === 'JSONPatch' && response.warnings === undefined;
  }

  const raw = async (request) => {
    const { api: port } = cluster.replica.ports;
    const socket = connect({ host: '127.0.0.1', port, ca: cluster.plane.authority.cert });
    socket.write(request);
    return text(socket).catch(() => '');
  };

  beforeAll(async () => {
    proxy = await startHoldingProxy(cluster.plane);
    scene = await cluster.scene({ name: 'fleet' });
    await scene.put(secret('db', { p: '1' }), argoSecret('prod'), configMap('slow', {}));
    await cluster.restart([], {
      env: { NODE_OPTIONS: '--max-old-space-size=128' },
      kubeconfig: cluster.plane.writeKubeconfig('capped', cluster.plane.serverToken, proxy.url),
    });
    caller = await Caller.create(cluster);
  });
  afterEach(() => proxy.release());
  afterAll(() => proxy?.close());

  test('asks nothing of the API server before its first request', async () => {
    const isReview = ({ objectRef }) => /^(token|subjectaccess)reviews$/.test(objectRef?.resource);
    expect(cluster.requests().filter(isReview)).toEqual([]);
    await caller.get(at('clusters/prod'));
    expect(cluster.requests().filter(isReview)).toHaveLength(2);
    expect(await cluster.replica.metric('confighash_api_upstream_watches')).toBe(0);
  });

  test.each([
    [at('secrets/..%2F..%2Fkube-system%2Fsecrets%2Fa'), 400, /not a valid object name/],
    [at('secrets/db%3Fwatch=true'), 400, /not a valid object name/],
    [at('secrets/%2e%2e'), 400, /not a valid object name/],
    [at('secrets/db%0d%0aX:1'), 400, /not a valid object name/],
    [at(`secrets/${'a'.repeat(254)}`), 400, /not a valid object name/],
    [at(`secrets/${'a'.repeat(253)}`), 404, /not found in namespace fleet/],
    [at(`secrets/${'a'.repeat(2000)}`), 400, /too long/],
    [at('secrets/%zz'), 400, /URL is malformed/],
    [at('secrets/'), 400, /not a valid object name/],
    [at('clusters', 'a.b'), 400, /not a valid namespace name/],
    [at('clusters', ''), 400, /not a valid namespace name/],
    [at('secrets'), 404, /no such route/],
    ['/mutate', 404, /no such route/],
    [at('clusters?limit=0'), 400, /from 1 to 500/],
    [at('clusters?limit=501'), 400, /from 1 to 500/],
    [at('clusters?limit=1&limit=2'), 400, /more than once/],
    [at('clusters?continue=x'), 400, /metadata.continue/],
    [at('clusters?watch=yes'), 400, /true or false/],
    [at('clusters?watch=true&limit=1'), 400, /no pages/],
    [at('clusters?fieldSelector=a'), 400, /unknown parameter/],
    [at('clusters/prod?watch=true'), 400, /only lists/],
  ])('refusal %# is a Status that names the cause', async (path, code, message) => {
    expect(await caller.ask(path)).toMatchObject({
      status: code,
      body: { kind: 'Status', code, message: expect.stringMatching(message) },
    });
  });

  test('refuses bodies unread, huge headers, what is not HTTP and long pipelines', async () => {
    const post = 'POST /v1/clusters HTTP/1.1\r\nhost: a\r\ncontent-length: 9999999999\r\n\r\n';
    expect(await raw(post)).toMatch(/^HTTP\/1.1 405.*only GET/s);
    const get = (header) => `GET /v1/clusters HTTP/1.1\r\nhost: a\r\nx: ${header}\r\n\r\n`;
    expect(await raw(get('a'.repeat(16_384)))).toMatch(/^HTTP\/1.1 400.*16 KiB/s);
    expect(await raw('hello\r\n\r\n')).toMatch(/^HTTP\/1.1 400.*not valid HTTP/s);
    expect(await raw(get('a').repeat(300))).toBe('');
    expect(await cluster.replica.metric('confighash_api_connections_dropped_total')).toBe(1);
  });

  test('lists bombs with their causes while admission goes on', async () => {
    const bombs = [
      [ALIAS_BOMB, /aliases/],
      ['['.repeat(250_000), /nests/],
      ['- '.repeat(120_000), /nests/],
      ['a: b\n'.repeat(50_000), /tokens/],
      [`a: "${'\\q'.repeat(130_000)}"`, /not valid YAML/],
      [']'.repeat(9900), /not valid YAML/],
      ['x'.repeat(1_000_000), /256 KiB/],
    ];
    const all = times(2, () => bombs).flat();
    const other = await cluster.scene({ name: 'bombs', enabled: false });
    for (const [index, [config]] of all.entries()) {
      await create(other, kubeSecret(`b${10 + index}`, config));
    }
    let done = false;
    const asked = Promise.all(
      (await callers(4)).map((each) => each.list(at('clusters', 'bombs'))),
    ).finally(() => (done = true));
    const admitted = [];
    for (; !done; await sleep(100)) admitted.push(await admits());
    expect(new Set(admitted)).toEqual(new Set([true]));
    const causes = all.map(([, cause]) => expect.stringMatching(cause));
    for (const items of await asked) expect(items.map(({ error }) => error)).toEqual(causes);
  });

  test('lists more Secrets than fit in its heap, and hashes many at once', async () => {
    const big = await cluster.scene({ name: 'big', enabled: false });
    const config = 'x'.repeat(1_000_000);
    for (let index = 0; index < 100; index++) await create(big, kubeSecret(`s${index}`, config));
    const fetched = (await callers(2)).flatMap((each, group) =>
      times(15, (index) => each.get(at(`secrets/s${group * 15 + index}`, 'big'))),
    );
    expect(new Set((await Promise.all(fetched)).map((item) => item.configHash)).size).toBe(30);
    expect(await caller.list(at('clusters', 'big'))).toHaveLength(100);
  });

  test('ends a page early when its items are large', async () => {
    const wide = await cluster.scene({ name: 'wide', enabled: false });
    const ids = times(1000, (index) => `secret/${'s'.repeat(240)}${index}`);
    const options = { ...reading(...ids), annotations: { 'confighash.dev/ignore': 'true' } };
    await wide.put(...times(3, (index) => workload('Deployment', `w${index}`, options)));
    expect((await caller.get(at('deployments', 'wide'))).items).toHaveLength(2);
    expect(await caller.list(at('deployments', 'wide'))).toHaveLength(3);
  });

  test('with every request stuck upstream, more get a 429 and admission goes on', async () => {
    const crowd = await callers(5);
    for (const each of crowd) await each.get(at('configmaps/slow'));
    proxy.hold(/configmaps\/slow/);
    const answers = [];
    const ask = (each, count) =>
      times(count, () => each.once(at('configmaps/slow')).then((answer) => answers.push(answer)));
    const sent = ask(crowd[0], 17);
    await waitFor("the caller's limit", () => answers.length === 1);
    sent.push(...crowd.slice(1).flatMap((each) => ask(each, 13)));
    await waitFor("the replica's limit", () => answers.length >= 5);
    expect(messages(answers)).toEqual(
      new Set(['a caller may have 16 requests at once', 'a replica serves 64 requests at once']),
    );
    expect(await admits()).toBe(true);
    expect(proxy.held.size).toBe(4);
    proxy.release();
    await Promise.all(sent);
    expect(answers.filter(({ status }) => status === 200)).toHaveLength(64);
  });

  test('limits the rate of one caller, and not of the next', async () => {
    const [hasty, next] = await callers(2);
    const answers = [];
    // A request that needs no read is quick enough to pass the limit on any machine.
    const isLimited = () => answers.some(({ status }) => status === 429);
    while (!isLimited() && answers.length < 3000) {
      answers.push(...(await Promise.all(times(40, () => hasty.once(at('secrets/-'))))));
    }
    expect(answers.filter(({ status }) => status === 400).length).toBeGreaterThanOrEqual(100);
    expect(answers.find(({ status }) => status === 429)).toMatchObject({
      headers: { 'retry-after': '1' },
      body: { reason: 'TooManyRequests', message: 'a caller may make 20 requests a second' },
    });
    expect((await next.once(at('secrets/db'))).status).toBe(200);
  });

  test('limits streams for each caller, for the replica and by list', async () => {
    const crowd = await callers(11);
    const open = (each, count, path) => Promise.all(times(count, (i) => each.watch(path(i))));
    const close = async (streams) => {
      for (const stream of streams) stream.close?.();
      const watches = () => cluster.replica.metric('confighash_api_upstream_watches');
      await waitFor('the streams to close', async () => (await watches()) === 0);
    };
    const refusals = (streams) => streams.flatMap(({ body }) => body?.message ?? []);

    const same = await open(crowd[0], 11, () => at('clusters'));
    expect(refusals(same)).toEqual(['a caller may have 10 streams at once']);
    for (const each of crowd.slice(1, 10))
      same.push(...(await open(each, 10, () => at('clusters'))));
    expect(refusals([await crowd[10].watch(at('clusters'))])).toEqual([
      'a replica serves 100 streams at once',
    ]);
    expect(await cluster.replica.metric('confighash_api_upstream_watches')).toBe(1);
    await close(same);

    const different = [];
    for (const [group, each] of crowd.slice(0, 4).entries()) {
      const count = group < 3 ? 10 : 3;
      different.push(...(await open(each, count, (i) => at('deployments', `n${group}-${i}`))));
    }
    expect(refusals(different)).toEqual(['a replica streams 32 different lists at once']);
    expect(await admits()).toBe(true);
    await close(different);
  });

  test('stops reviewing the tokens of an address that sends bad ones', async () => {
    const stranger = new Caller(cluster.plane, cluster.replica);
    let sent = 0;
    proxy.seen.length = 0;
    const guess = () => ({ headers: { authorization: `Bearer guess-${sent++}` } });
    const answers = [];
    while (!answers.some(({ status }) => status === 429) && sent < 1000) {
      answers.push(...(await Promise.all(times(40, () => stranger.once('/v1/clusters', guess())))));
    }
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([401, 429]));
    const reviews = proxy.seen.filter((url) => url.includes('tokenreviews'));
    expect(reviews).toHaveLength(answers.filter(({ status }) => status === 401).length);
  });

  test('drops connections past its limit, and admission goes on', async () => {
    const dropped = () => cluster.replica.metric('confighash_api_connections_dropped_total');
    const before = await dropped();
    const sockets = times(400, () => connectTcp(cluster.replica.ports.api, '127.0.0.1'));
    await Promise.allSettled(
      sockets.map((s) =>
        once(
          s.on('error', () => undefined),
          'connect',
        ),
      ),
    );
    await waitFor('100 to be dropped', async () => (await dropped()) >= before + 100);
    expect(await admits()).toBe(true);
    for (const socket of sockets) socket.destroy();
    await waitFor('the API', () => caller.get(at('clusters/prod')));
  });
});
