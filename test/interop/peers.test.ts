// confighash observes, while the real Reloader or Wave does the restarting. Each everyday event has a
// namespace, and says how many rolls are right. What the tool did is counted from the pod templates.
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { MISSED_AFTER_MS } from '../../src/controller/observing/ledger.js';
import { sleep } from '../../src/support/time.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import {
  allOf,
  configMap,
  keyOf,
  mounting,
  reading,
  secret,
  workload,
} from '../support/objects.js';
import { countsIn, observe, reportOf } from '../support/observer.js';
import { PEERS, WAVE_LABEL } from '../support/peers.js';

const SETTLE_MS = 3000;
/** Long enough for either tool to act, and within the settle time. */
const pause = () => sleep(1000);

const app = (data = {}, metadata = {}) => configMap('app', { a: '1', b: '1', ...data }, metadata);
const db = (password = '1') => secret('db', { password });
const BOTH = reading('configmap/app', 'secret/db');
const volume = (more, mount = {}) => ({
  volumes: [{ name: 'app', configMap: { name: 'app', ...more } }],
  volumeMounts: [{ name: 'app', mountPath: '/etc/app', ...mount }],
});

function withInitContainer(web) {
  web.spec.template.spec.initContainers = [
    { name: 'init', image: 'init:1', ...reading('secret/db') },
  ];
  return web;
}

/** `deploys` counts the pod templates that the event itself writes. `when` is `after` the tool has started, by default. */
const EVENTS = {
  'a key that it reads': { rolls: 1, act: (scene) => scene.put(app({ a: '2' })) },
  'a Secret': { rolls: 1, act: (scene) => scene.put(db('2')) },
  'a mounted file': {
    reads: mounting('configmap/app'),
    rolls: 1,
    act: (scene) => scene.put(app({ a: '2' })),
  },
  'a new key under envFrom': { rolls: 1, act: (scene) => scene.put(app({ c: '1' })) },
  'two changes, some time apart': {
    rolls: 2,
    async act(scene) {
      await scene.put(db('2'));
      await sleep(3 * SETTLE_MS);
      await scene.put(db('3'));
    },
  },
  'an unread key beside a variable': {
    reads: { env: [keyOf('configmap/app', 'a')] },
    rolls: 0,
    act: (scene) => scene.put(app({ b: '2' })),
  },
  'an unread key beside the items of a volume': {
    reads: volume({ items: [{ key: 'a', path: 'a' }] }),
    rolls: 0,
    act: (scene) => scene.put(app({ b: '2' })),
  },
  'an unread key beside a subPath': {
    reads: volume({}, { subPath: 'a' }),
    rolls: 0,
    act: (scene) => scene.put(app({ b: '2' })),
  },
  'a label on the source': { rolls: 0, act: (scene) => scene.put(app({}, { labels: { a: 'b' } })) },
  'two sources in one release': {
    rolls: 1,
    async act(scene) {
      await scene.put(app({ a: '2' }));
      await pause();
      await scene.put(db('2'));
    },
  },
  'config and an image in one release': {
    rolls: 0,
    deploys: 1,
    async act(scene) {
      await scene.put(app({ a: '2' }));
      await pause();
      await scene.kubectl(['set', 'image', 'deploy/web', 'app=app:2']);
    },
  },
  'an image alone': {
    rolls: 0,
    deploys: 1,
    act: (scene) => scene.kubectl(['set', 'image', 'deploy/web', 'app=app:2']),
  },
  'a change, and later kubectl replace': {
    rolls: 1,
    async act(scene, web) {
      await scene.put(app({ a: '2' }));
      await sleep(3 * SETTLE_MS);
      await scene.kubectl(['replace', '-f-'], web);
    },
  },
  'a source that is made again with other content': {
    rolls: 1,
    async act(scene) {
      await scene.delete(db());
      await pause();
      await scene.put(db('2'));
    },
  },
  'an optional source that appears': {
    reads: { envFrom: [allOf('configmap/late', true)] },
    rolls: 1,
    act: (scene) => scene.put(configMap('late', { a: '1' })),
  },
  "an init container's source": {
    reads: reading('configmap/app'),
    edit: withInitContainer,
    rolls: 1,
    act: (scene) => scene.put(db('2')),
  },
  'a change while the tool is down': { when: 'down', rolls: 1, act: (scene) => scene.put(db('2')) },
  'the installation of the tool': { when: 'before', rolls: 0, act: () => undefined },
};

needs(
  'control-plane',
  'helm3',
  'reloader',
  'wave',
)('observing', () => {
  const cluster = useCluster({ own: true });
  /** By tool and event: its scene, and its workload. */
  const cases = new Map();
  const totals = {};

  async function open(tool, title) {
    const { reads = BOTH, edit = (same) => same } = EVENTS[title];
    const scene = await cluster.scene({ enabled: false });
    await scene.patchNamespace({ labels: { [WAVE_LABEL]: String(tool === 'wave') } });
    const web = edit(
      workload('Deployment', 'web', { ...reads, annotations: PEERS[tool].annotations }),
    );
    await scene.put(app(), db(), web);
    cases.set(`${tool} ${title}`, { scene, web });
  }

  async function play(tool) {
    const titles = (when) =>
      Object.keys(EVENTS).filter((each) => (EVENTS[each].when ?? 'after') === when);
    const act = (title) => {
      const { scene, web } = cases.get(`${tool} ${title}`);
      return EVENTS[title].act(scene, web);
    };
    for (const title of titles('before')) await open(tool, title);
    const daemon = await PEERS[tool].start(cluster.plane);
    await sleep(SETTLE_MS);
    for (const title of [...titles('after'), ...titles('down')]) await open(tool, title);
    await sleep(SETTLE_MS);
    await Promise.all(titles('after').map(act));
    await sleep(2 * SETTLE_MS);
    await daemon.stop();
    await Promise.all(titles('down').map(act));
    await PEERS[tool].start(cluster.plane);
  }

  beforeAll(async () => {
    await observe(cluster, `--settle=${SETTLE_MS}ms`);
    await Promise.all(Object.keys(PEERS).map(play));
    await sleep(MISSED_AFTER_MS + 2 * SETTLE_MS);
  }, 300_000);
  afterAll(() => void process.stderr.write(`${JSON.stringify(totals)}\n`));

  describe.each(Object.keys(PEERS))('beside %s', (tool) => {
    test.each(Object.entries(EVENTS))(
      'the report counts what it did about %s',
      async (title, { rolls, deploys = 0 }) => {
        const { scene, web } = cases.get(`${tool} ${title}`);
        const restarts = (await scene.rolls([web]))[0] - deploys;
        const expected = {
          wouldRoll: rolls,
          restartedByOthers: restarts,
          needless: Math.max(restarts - rolls, 0),
          missed: Math.max(rolls - restarts, 0),
        };
        const total = (totals[tool] ??= { right: 0, needless: [], missed: [] });
        if (restarts === rolls) total.right++;
        else total[restarts > rolls ? 'needless' : 'missed'].push(title);
        const report = await waitFor('the report', () => reportOf(cluster, scene));
        expect(countsIn(report)).toEqual(expected);
        expect(report.items.reduce((sum, { count }) => sum + count, 0)).toBe(
          expected.needless + expected.missed,
        );
      },
    );

    test('it both restarted needlessly and missed a roll, so the counts were put to the test', () => {
      expect(totals[tool].needless).not.toEqual([]);
      expect(totals[tool].missed).not.toEqual([]);
    });
  });

  test('no digest that either tool wrote is in the log', async () => {
    const { stdout } = await cluster.plane.kubectl(['get', 'configchanges', '-A', '-ojson']);
    expect(stdout).toContain('a mark of Reloader restarted it');
    expect(stdout).not.toMatch(/[0-9a-f]{40}/);
  });
});
