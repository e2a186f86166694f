import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, workload } from '../support/objects.js';
import { config, pinnedScene } from '../support/pinned.js';
import { NO_PROXIES, startProxy } from '../support/proxies.js';

needs('control-plane')('notices', () => {
  const cluster = useCluster({ serve: [] });
  const posts = [];
  /** The statuses of the next answers. With `hang` there is none. */
  const answers = [];
  const receiver = createServer(async (request, reply) => {
    posts.push({ type: request.headers['content-type'], body: await json(request) });
    const status = answers.shift() ?? 200;
    if (status !== 'hang') reply.writeHead(status, { 'retry-after': '1' }).end();
  });
  const serve = (url) =>
    cluster.restart([`--notify-url-file=${cluster.plane.write('url', `\uFEFF${url}\r\n`)}`]);
  beforeAll(async () => {
    await once(receiver.listen(0, '127.0.0.1'), 'listening');
    await serve(`http://127.0.0.1:${receiver.address().port}/hooks/private`);
  });
  afterAll(() => void receiver.close().closeAllConnections());
  const apps = ['a', 'b'].map((name) => workload('Deployment', name, reading('configmap/app')));
  const counted = (outcome) =>
    waitFor(outcome, () =>
      cluster.replica.metric(`confighash_notifications_total{outcome="${outcome}"}`),
    );

  test('a change is one CloudEvent, and a receiver that hangs or is busy delays no roll', async () => {
    const scene = await pinnedScene(cluster, ...apps);
    answers.push('hang', 429);
    await scene.put(config('two'));
    await waitFor('a post', () => posts.length === 1);
    await scene.put(config('three'));
    await waitFor('the next roll', async () => String(await scene.rolls(apps)) === '2,2');
    expect(posts).toHaveLength(1);

    await waitFor('both notices', async () => (await counted('sent')) === 2, 60_000);
    expect(new Set(posts.map(({ body }) => body.id)).size).toBe(2);
    expect(posts[0]).toMatchObject({
      type: expect.stringMatching(/^application\/cloudevents\+json/),
      body: {
        specversion: '1.0',
        type: 'dev.confighash.change.finished',
        data: {
          sources: [{ name: 'app', keys: ['value'], managers: ['test'] }],
          followed: ['a', 'b'].map((name) => `${scene.namespace}/deployment/${name}`),
        },
      },
    });

    answers.push(404);
    await scene.put(config('four'));
    await counted('failed');
    expect(cluster.replica.daemon.output()).toContain('HTTP 404');
    expect(cluster.replica.daemon.output() + (await cluster.replica.metrics())).not.toContain(
      'private',
    );
  });

  test('a notice goes through the proxy that the environment names', async () => {
    const proxy = await startProxy(receiver.address().port);
    const file = cluster.plane.write('url', 'http://hooks.test/private');
    const env = { ...NO_PROXIES, HTTP_PROXY: proxy.address };
    try {
      await cluster.restart([`--notify-url-file=${file}`], { env });
      const scene = await pinnedScene(cluster, apps[0]);
      await scene.put(config('two'));
      await counted('sent');
      expect(proxy.seen).toContain('POST http://hooks.test/private');
    } finally {
      proxy.close();
    }
  });

  test('a file that holds no URL stops the start, and is not quoted', async () => {
    const failure = await serve('hooks.example/private').catch((error) => error.message);
    expect(failure).toContain('must hold one http or https URL');
    expect(failure).not.toContain('private');
  });
});
