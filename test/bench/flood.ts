import { Worker } from 'node:worker_threads';
import { once } from 'node:events';
import { account } from '../support/hash-api.js';
import { secret } from '../support/objects.js';
import { consumerOf, range, sourceOf, Stage, times } from './stage.js';

const CALLERS = 8;
const CONNECTIONS_EACH = 10;
const IDS = ['configmap/a', 'configmap/b', 'secret/c'];

/** Both webhooks are measured during the flood, so that its load on the machine cancels out. */
export const benchFlood = () =>
  Stage.run([], async (stage) => {
    const { plane, replica } = stage;
    const scenes = [await stage.scene('idle'), await stage.scene()];
    for (const scene of scenes)
      await scene.put(...IDS.map((id) => sourceOf(id)), consumerOf('web', IDS));
    await stage.startBaseline('idle');
    const labels = { 'argocd.argoproj.io/secret-type': 'cluster' };
    const data = { server: 'https://example.com', config: '{"bearerToken":"token"}' };
    const clusters = range(100).map((index) => secret(`cluster-${index}`, data, { labels }));
    await stage.create(await stage.scene('nobody'), clusters);
    const tokens = [];
    while (tokens.length < CALLERS) tokens.push((await account(plane)).token);

    const flood = new Worker(new URL('flooder.js', import.meta.url), {
      workerData: {
        url: `${replica.apiUrl}/v1/clusters`,
        ca: plane.authority.cert,
        tokens: tokens.flatMap((token) => Array(CONNECTIONS_EACH).fill(token)),
      },
    });
    await once(flood, 'online');
    const [floor, ours] = await stage
      .interleave(scenes, 'web', 300)
      .finally(() => flood.terminate());

    const answered = await replica.metric('confighash_api_requests_total');
    const degraded = await replica.metric('confighash_admissions_total{outcome="degraded"}');
    return [
      {
        measure: 'Update with 3 sources while 80 connections flood the hash API',
        result: `${times(ours / floor)} (${ours.toFixed(1)} ms against ${floor.toFixed(1)} ms; ${answered} API requests)`,
        bar: '',
        met: true,
      },
      {
        measure: 'Updates that went unchecked',
        result: `${degraded}`,
        bar: '0',
        met: degraded === 0,
      },
    ];
  });
