import { waitFor } from '../../dev/cluster/process.js';
import { listChanges } from '../../src/kube/changes.js';
import { sleep } from '../../src/support/time.js';
import { consumerOf, median, range, seconds, sourceOf, Stage, timed, times } from './stage.js';

const ARGS = ['--settle=0s', '--flap-limit=0'];
const READERS = 1000;
const FLAPS = 600;

const writesIn = (requests) =>
  requests.filter((line) => /^(?!GET).*configchanges/.test(line)).length;

/** What the log costs: for one source with many readers, for one that flaps, and for a roll's delay. */
export const benchChanges = () =>
  Stage.run(ARGS, async (stage) => {
    const { plane } = stage;
    let rolls = 0;
    stage.playRollouts({ onRollout: () => rolls++ });
    await stage.installCrds();
    const [wide, flapping, single] = [
      await stage.scene(),
      await stage.scene(),
      await stage.scene(),
    ];
    for (const scene of [wide, flapping, single]) await scene.put(sourceOf('secret/web'));
    for (const scene of [flapping, single]) await scene.put(consumerOf('web', ['secret/web']));
    await stage.create(
      wide,
      range(READERS).map((index) => consumerOf(`app-${index}`, ['secret/web'])),
    );
    const entriesIn = ({ namespace }) => listChanges(plane.client, namespace);
    const untilLogged = (scene) =>
      waitFor(
        'the log',
        async () =>
          (await entriesIn(scene)).every(
            ({ status }) => status.phase !== 'Waiting' && status.phase !== 'Rolling',
          ),
        120_000,
      );

    /** The time until all readers have a change, and the median of a single reader's. */
    async function round(isOn) {
      stage.args = isOn ? [...ARGS, '--changes'] : ARGS;
      const { requests, proxy } = await stage.restartWatched(READERS + 2);
      const one = [];
      while (one.length < 21) one.push(await stage.timeRoll(single, 'web', 2));
      await sleep(3000);
      [requests.length, rolls] = [0, 0];
      const all = await timed(async () => {
        await wide.put(sourceOf('secret/web', performance.now()));
        await waitFor('all readers', () => rolls >= READERS, 600_000);
      });
      await untilLogged(wide);
      // The Events of that change are still being sent.
      await sleep(10_000);
      return { one: median(one), all, writes: writesIn(requests), requests, proxy };
    }
    const rounds = [];
    for (const isOn of [false, true, true, false, false, true])
      rounds.push({ isOn, ...(await round(isOn)) });
    const [on, off] = [true, false].map((isOn) => rounds.filter((each) => each.isOn === isOn));
    const entries = await entriesIn(wide);

    const { requests } = rounds.at(-1);
    requests.length = 0;
    for (const count of range(FLAPS))
      await Promise.all([flapping.put(sourceOf('secret/web', count)), sleep(100)]);
    await untilLogged(flapping);
    const flaps = { entries: (await entriesIn(flapping)).length, writes: writesIn(requests) };
    await stage.replica.daemon.stop();
    for (const { proxy } of rounds) proxy.close();

    const delay = (measure, field, format) => {
      const [logged, plain] = [on, off].map((all) => median(all.map((each) => each[field])));
      const result = `${times(logged / plain)} (${format(logged)} against ${format(plain)})`;
      return {
        measure: `${measure}, with the log against without`,
        result,
        bar: '1.15x',
        met: logged / plain <= 1.15,
      };
    };
    const most = Math.max(...on.map(({ writes }) => writes));
    const bytes = Math.max(...entries.map((each) => JSON.stringify(each).length));
    return [
      {
        measure: 'One change with 1,000 readers',
        result: `${entries.length / on.length} entry of ${bytes} bytes, and at most ${most} writes`,
        bar: '1 entry, 20 writes',
        met: entries.length === on.length && most <= 20,
      },
      {
        measure: `${FLAPS} changes of one source, ten in a second`,
        result: `${flaps.entries} entries and ${flaps.writes} writes`,
        bar: '10 entries, 50 writes',
        met: flaps.entries <= 10 && flaps.writes <= 50,
      },
      delay('From a change to the new template', 'one', (ms) => `${ms.toFixed(0)} ms`),
      delay('Until 1,000 readers have it', 'all', seconds),
    ];
  });
