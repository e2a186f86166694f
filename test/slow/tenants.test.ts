// One team's policies must not harm another team, nor tell it anything.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import pMap from 'p-map';
import { waitFor } from '../../dev/cluster/process.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { policiesOf } from '../support/config-policies.js';
import { needs } from '../support/needs.js';
import { configMap, reading, recordOf, secret, workload } from '../support/objects.js';
import { config } from '../support/pinned.js';

const web = workload('Deployment', 'web', reading('configmap/app'));
const NOTIFY = { notify: { secretName: 'chat', format: 'slack' } };

needs('control-plane', 'helm3')('tenants', () => {
  const cluster = useCluster({ own: true });
  const posts = [];
  const postsTo = (path) => posts.filter(({ url }) => url === path);
  const receiver = createServer(async (request, reply) => {
    const { url } = request;
    posts.push({ url, body: await text(request) });
    if (url === '/moved') reply.writeHead(307, { location: '/elsewhere' }).end();
    else if (url !== '/dead') reply.end();
  });
  const chat = (path, host = '127.0.0.1') =>
    secret('chat', { url: `http://${host}:${receiver.address().port}${path}\n` });
  let common;

  beforeAll(async () => {
    await once(receiver.listen(0, '127.0.0.1'), 'listening');
    common = await cluster.scene({ name: 'common' });
    const values = {
      policies: true,
      notify: { hosts: ['127.0.0.1'] },
      compat: ['wave'],
      sharedNamespaces: ['common'],
      webhook: { timeoutSeconds: 30 },
    };
    await serveAsChart(cluster, values, '--lease-duration=15s');
  });
  afterAll(() => void receiver.close().closeAllConnections());

  async function team(spec, ...objects) {
    const scene = await cluster.runningScene();
    await scene.deploy(config('one'), web, ...objects);
    await policiesOf(scene).put('team', spec);
    return scene;
  }

  test("a dead chat server delays no other team's notice, and each hears of its own alone", async () => {
    const [dead, live] = [await team(NOTIFY, chat('/dead')), await team(NOTIFY, chat('/live'))];
    for (const scene of [dead, live]) await policiesOf(scene).until('team', 'Accepted');
    await dead.put(config('two'));
    await waitFor('a post', () => postsTo('/dead').length > 0);
    await live.put(config('two'));
    const [{ body }] = await waitFor('a post', () => postsTo('/live')[0] && postsTo('/live'));
    // One queue for both would have had to give up on the first notice by now.
    expect(await cluster.replica.metric('confighash_notifications_total{outcome="failed"}')).toBe(
      0,
    );
    expect(JSON.parse(body).text).toContain(`${live.namespace}/deployment/web`);
    expect(body).not.toContain(`${dead.namespace}/`);
  });

  test("a policy reaches neither another team's Secret, nor another host, nor a redirect's target", async () => {
    await team({}, chat('/theirs'));
    const scene = await team(NOTIFY);
    const own = policiesOf(scene);
    const failures = () =>
      cluster.replica.metric('confighash_notifications_total{outcome="failed"}');
    const conditions = [];
    for (const [round, [object, reason]] of [
      [undefined, 'SecretNotFound'],
      [secret('chat', { url: 'private-text' }), 'InvalidURL'],
      [chat('/private', 'localhost'), 'HostNotAllowed'],
      [chat('/moved'), 'Accepted'],
    ].entries()) {
      if (object) await scene.put(object);
      conditions.push(await own.until('team', reason));
      const before = await failures();
      await scene.put(config(`value-${round}`));
      await waitFor('the notice to fail', async () => (await failures()) > before);
    }
    const paths = posts.map(({ url }) => url).filter((url) => !/dead|live/.test(url));
    expect(paths).toEqual(['/moved']);
    expect(JSON.stringify(conditions) + cluster.replica.daemon.output()).not.toMatch(
      /private|localhost|moved/,
    );
  });

  test("a halt names no other team's workload", async () => {
    await common.put(configMap('flags', { value: 'one' }));
    const annotations = {
      'wave.pusher.com/update-on-config-change': 'true',
      'wave.pusher.com/extra-configmaps': 'common/flags',
    };
    const apps = ['first', 'second'].map((name) => workload('Deployment', name, { annotations }));
    const scenes = [];
    let crashes = false;
    for (const app of apps) {
      const scene = await cluster.runningScene({
        kubelet: { start: () => (crashes ? 'crash' : 'ready') },
      });
      await policiesOf(scene).put('waves', { maxConcurrentRollouts: 1 });
      await scene.deploy(app);
      scenes.push(scene);
    }
    crashes = true;
    await common.put(configMap('flags', { value: 'two' }));
    const stored = () => Promise.all(scenes.map((scene, index) => scene.get(apps[index])));
    const isHalted = (object) => recordOf(object).waiting?.reason === 'halted';
    await waitFor('a halt', async () => (await stored()).some(isHalted), 60_000);
    const halted = (await stored()).findIndex(isHalted);
    const event = await scenes[halted].event(apps[halted], 'RolloutHalted');
    expect(event.message).toContain('a workload in another namespace');
    const seen = JSON.stringify([event.message, (await stored())[halted].metadata.annotations]);
    expect(seen).not.toContain(apps[1 - halted].metadata.name);
    expect(seen).not.toContain(scenes[1 - halted].namespace);
  });

  test('two thousand policies cost a bounded number of requests, and stop no roll', async () => {
    const [flooding, other] = [await team({}), await team({ maxConcurrentRollouts: 1 })];
    const own = policiesOf(flooding);
    const names = Array.from({ length: 2000 }, (_, index) => `p-${1000 + index}`);
    const flood = pMap(names, (name) => own.put(name, { minInterval: '0' }), { concurrency: 4 });
    await other.put(config('two'));
    await other.until('two');
    await flood;
    await own.until('p-1099', 'Accepted');
    await own.until('p-1100', 'TooManyPolicies');
    await flooding.put(config('two'));
    await flooding.until('two');
    const requests = cluster
      .requests()
      .filter(({ objectRef }) => objectRef?.namespace === flooding.namespace)
      .filter(({ objectRef }) => objectRef.resource === 'configpolicies');
    expect(requests.length).toBeGreaterThan(100);
    expect(requests.length).toBeLessThan(names.length / 4);
  });
});
