import { waitFor } from '../../dev/cluster/process.js';
import { resourcePath } from '../../src/kube/client/paths.js';
import { sleep } from '../../src/support/time.js';
import { stampOf } from '../support/objects.js';
import {
  consumerOf,
  median,
  memoryOf,
  range,
  seconds,
  sourceOf,
  Stage,
  timed,
  times,
} from './stage.js';

const SETTLE_MS = 1000;
const SIZES = [1000, 4000, 20_000];

/** Lists what confighash must read, in kubectl's pages of 500, and does nothing with it. */
async function listBare({ client }) {
  let count = 0;
  for (const [version, resource] of [
    ['apps/v1', 'deployments'],
    ['v1', 'configmaps'],
    ['v1', 'secrets'],
  ]) {
    const pages = client.pages(resourcePath(version, resource), { query: { limit: 500 } });
    for await (const { items } of pages) count += items.length;
  }
  return count;
}

async function measure(stage, scenes, size) {
  // This process saw the workloads being created; the next ones find them there.
  const growing = memoryOf(stage.replica.daemon);
  const rounds = [];
  while (rounds.length < 3) {
    const bare = await timed(() => listBare(stage.plane));
    const { syncMs } = await stage.restart(size);
    rounds.push([bare, syncMs, memoryOf(stage.replica.daemon)]);
  }
  const [bare, sync, memory] = range(3).map((column) => rounds.map((row) => row[column]));
  const [ratio, peak] = [median(sync) / median(bare), Math.max(...memory)];

  // Lists come in the order of the alphabet, so this workload is at the end of the backlog.
  const last = scenes.toSorted((a, b) => (a.namespace < b.namespace ? 1 : -1))[0];
  const { result: roll } = await stage.restart(size, {}, async () => {
    await waitFor('a backlog', () => stage.replica.metric('confighash_queue_depth'));
    return stage.timeRoll(last, 'app-99');
  });

  const unled = consumerOf('app-98', []);
  await stage.replica.daemon.stop();
  const before = stampOf(await last.get(unled));
  await last.put(sourceOf('secret/app-98', size));
  const { result: missed } = await stage.restart(size, {}, () =>
    timed(() =>
      waitFor('the roll', async () => stampOf(await last.get(unled)) !== before, 600_000),
    ),
  );

  const { requests, proxy } = await stage.restartWatched(size);
  const count = () => requests.splice(0).filter((line) => !line.includes('/leases')).length;
  const toSync = count();
  await stage.timeRoll(last, 'app-0');
  await sleep(2000);
  const toRoll = count();
  await stage.restart(size);
  proxy.close();

  const row = (what, result, bar = '', met = true) => ({
    measure: `${size.toLocaleString('en')} workloads: ${what}`,
    result,
    bar,
    met,
  });
  const limit = size === 20_000 ? '150 MB' : '';
  return [
    row(
      'catching up, against bare paged lists',
      `${times(ratio)} (${seconds(median(sync))} against ${seconds(median(bare))})`,
      ...(size < 4000 ? [] : ['5x', ratio <= 5]),
    ),
    row(
      'a roll meanwhile, after settling',
      seconds(roll - SETTLE_MS),
      '2 s',
      roll <= SETTLE_MS + 2000,
    ),
    row(
      'a change from while nobody led, after settling',
      seconds(missed - SETTLE_MS),
      '2 s',
      missed <= SETTLE_MS + 2000,
    ),
    row('peak memory after a restart', `${peak} MB`, limit, peak <= 150),
    row('peak memory while they are created', `${growing} MB`, limit, growing <= 150),
    row('requests to catch up, and for one roll', `${toSync} and ${toRoll}`),
  ];
}

export const benchSizing = () =>
  Stage.run([`--settle=${SETTLE_MS}ms`], async (stage) => {
    const rows = [];
    for (const size of SIZES)
      rows.push(...(await measure(stage, await stage.populate(size), size)));
    return rows;
  });
