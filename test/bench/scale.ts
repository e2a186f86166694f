import { sleep } from '../../src/support/time.js';
import { consumerOf, median, memoryOf, seconds, Stage, times } from './stage.js';

const IDLE_MS = 100_000;

async function measure(stage, workloads, idle, ours) {
  const starts = [];
  for (let round = 0; round < 3; round++) starts.push(await stage.restart(workloads));
  const [floor, latency] = await stage.interleave([idle, ours], 'app-0', 400);
  return {
    latency: latency / floor,
    ready: median(starts.map(({ readyMs }) => readyMs)),
    sync: median(starts.map(({ syncMs }) => syncMs)),
    memory: memoryOf(stage.replica.daemon),
  };
}

/** What a restarted server asks of the API server until it is in sync, and then when idle. */
async function observeRequests(stage, workloads) {
  const { requests, proxy } = await stage.restartWatched(workloads);
  await sleep(2000);
  const synced = requests.length;
  await sleep(IDLE_MS);
  proxy.close();
  return {
    writes: requests.filter((line) => !line.startsWith('GET') && line.includes('/apis/apps/'))
      .length,
    chatter: requests.slice(synced).filter((line) => !/watch=true|\/leases\//.test(line)).length,
  };
}

export const benchScale = () =>
  Stage.run([], async (stage) => {
    const idle = await stage.scene('idle');
    await stage.create(idle, [consumerOf('app-0', ['configmap/app-0', 'secret/app-0'])]);
    await stage.startBaseline('idle');
    const scenes = await stage.populate(500);
    const small = await measure(stage, 500, idle, scenes[0]);
    await stage.populate(5000);
    await stage.addBallast(scenes, 500);
    // This process saw all of it being created; the next ones find it there.
    const growing = memoryOf(stage.replica.daemon);
    const large = await measure(stage, 5000, idle, scenes[0]);
    const peak = Math.max(growing, large.memory);
    const { writes, chatter } = await observeRequests(stage, 5000);

    const growth = (measureName, field, format, bar) => ({
      measure: `From 500 to 5,000 workloads: ${measureName}`,
      result: `${times(large[field] / small[field])} (${format(small[field])} to ${format(large[field])})`,
      bar: `${bar}x`,
      met: large[field] / small[field] <= bar,
    });
    return [
      {
        measure: 'Peak memory: 5,000 workloads, 10,000 sources, 500 MB unreferenced',
        result: `${peak} MB`,
        bar: '200 MB',
        met: peak <= 200,
      },
      growth('latency over the idle webhook', 'latency', times, 1.2),
      growth('time to ready', 'ready', seconds, 1.2),
      growth('full sync', 'sync', seconds, 10),
      growth('peak memory', 'memory', (megabytes) => `${megabytes} MB`, 10),
      {
        measure: 'Writes to workloads after a restart',
        result: `${writes}`,
        bar: '0',
        met: writes === 0,
      },
      {
        measure: `Requests in ${IDLE_MS / 1000} idle seconds, but for watches and the Lease`,
        result: `${chatter}`,
        bar: '0',
        met: chatter === 0,
      },
    ];
  });
