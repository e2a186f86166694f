// Order, soak, fleets, `roll` and reloading, as the commands show them on a real control plane.
import { beforeAll, describe, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { HOLD, ORDER, PIN, RELOAD_SOURCES, ROLL } from '../../src/base/names.js';
import { useCluster } from '../support/cluster.js';
import { policiesOf } from '../support/config-policies.js';
import { needs } from '../support/needs.js';
import {
  configMap,
  keyOf,
  mounting,
  reading,
  recordOf,
  snapshotIn,
  workload,
} from '../support/objects.js';
import { config } from '../support/pinned.js';
import { pipelineKubeconfig, teamKubeconfig } from '../support/pipeline.js';
import { password, serveProtected, WITH_SECRET, withImage } from '../support/proven.js';

const HELD = { [HOLD]: 'true' };
const app = (name, annotations = {}, options = WITH_SECRET) =>
  workload('Deployment', name, { ...options, annotations });
const results = ({ stdout }) =>
  JSON.parse(stdout).items.map(({ name, result }) => `${name} ${result}`);

needs('control-plane', 'helm3')('stages', () => {
  const cluster = useCluster({ own: true });
  beforeAll(() => serveProtected(cluster, { policies: true }));

  async function open(...objects) {
    const scene = await cluster.runningScene();
    await scene.deploy(config('one'), password('old'), ...objects);
    return Object.assign(scene, { team: `--kubeconfig=${await teamKubeconfig(scene)}` });
  }
  const file = (scene, object) =>
    cluster.plane.write(`${scene.namespace}.json`, JSON.stringify(object));

  test.concurrent(
    'plan shows the order, why whom a client waits for, and it goes last',
    async () => {
      const clients = ['a', 'b'].map((name) => app(name, { [ORDER]: '1' }));
      const scene = await open(...clients, app('proxy', HELD));
      const { stdout } = await scene.run(`plan -f ${file(scene, password('new'))}`, scene.team);
      expect(stdout).toMatch(/ORDER.*\n.*proxy +wait +0 .*\n.*\/a +roll +1 .*\n.*\/b +roll +1 /);
      await scene.put(password('new'));
      for (const client of clients) await scene.event(client, 'RollDeferred');
      expect((await scene.run('why deploy/b', scene.team)).stdout).toMatch(
        /Queue: +place 2 of 2 in \S+ it waits for deployment\/proxy\n/,
      );
      await scene.annotate(app('proxy'), { [HOLD]: null });
      expect(await scene.run('wait secret/db', scene.team)).toMatchObject({ code: 0 });
      const starts = scene.kubelet.starts.filter(({ env }) => env.password === 'new');
      expect(starts[0].pod.metadata.labels.app).toBe('proxy');
    },
  );

  test.concurrent(
    'a canary soaks, why says so, and a rollback meanwhile halts the rest',
    async () => {
      const apps = ['a', 'b'].map((name) => app(name, { [PIN]: 'true' }));
      const scene = await open(...apps);
      await policiesOf(scene).put('slow', { soak: '1h' });
      await scene.put(config('two'));
      await scene.until('one two');
      await waitFor(
        'the soak',
        async () => (await scene.json('why deploy/a')).rolloutReason === 'Soaking',
      );
      expect((await scene.json('why deploy/b')).queue).toEqual({
        place: 1,
        length: 1,
        waitsFor: ['deployment/a'],
      });
      expect(await scene.run('wait deploy/a --timeout=0s', scene.team)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('the config soaks'),
      });
      await scene.run('rollback deploy/a', scene.team);
      await waitFor(
        'a halt',
        async () => recordOf(await scene.get(apps[1])).waiting.reason === 'halted',
      );
      await policiesOf(scene).put('slow', { soak: '3s' });
      await scene.put(config('three'));
      expect(await scene.run('wait configmap/app', scene.team)).toMatchObject({ code: 0 });
      expect(scene.appsThatRead('two')).toEqual(['a']);
    },
  );

  test.concurrent('a fleet has one canary, and -A finds all its copies', async () => {
    const apps = ['a', 'b'].map((name) => app(name, { [PIN]: 'true' }, reading('configmap/ca')));
    const ca = (value) => configMap('ca', { value });
    const scenes = await Promise.all([1, 2, 3].map(() => open(ca('one'), ...apps)));
    const copy = (value) => Promise.all(scenes.map((scene) => scene.put(ca(value))));
    const all = (line) => cluster.confighash([...line.split(' '), 'configmap/ca', '-A', '-ojson']);
    await policiesOf({ plane: cluster.plane }).put('ca', {
      fleetSources: ['configmap/ca'],
    });
    await copy('bad');
    expect(await all('wait --timeout=90s')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('the change cannot arrive'),
    });
    const halted = async () => (await all('why')).stdout.match(/the rollout of .*? failed/g);
    await waitFor('five halts', async () => (await halted()).length === 5);
    expect((await halted()).filter((text) => text.includes('another namespace'))).toHaveLength(4);
    expect(scenes.flatMap((scene) => scene.appsThatRead('bad'))).toHaveLength(1);

    await copy('two');
    expect(JSON.parse((await all('wait --timeout=90s')).stdout).items).toMatchObject(
      Array(6).fill({ done: true }),
    );
    expect(results(await all('rollback'))).toHaveLength(6);
    for (const scene of scenes) await scene.until('one one');
    expect(JSON.parse((await all('release')).stdout).items).toHaveLength(6);
    for (const scene of scenes) await scene.until('two two');
    expect(await cluster.confighash(['why', 'configmap/nowhere', '-A'])).toMatchObject({
      code: 2,
      stderr: 'error: no namespace has or reads configmap/nowhere\n',
    });
  });

  describe('roll', () => {
    const roll = (scene, line) =>
      scene.run(`roll ${line} -ojson`, '--reason=it has "leaked"', scene.team);

    test.concurrent('passes a hold with a Secret, and names what goes along', async () => {
      const [plain, pinned] = [app('plain', HELD), app('pinned', { ...HELD, [PIN]: 'true' })];
      const scene = await open(plain, pinned, app('other', HELD, reading('configmap/app')));
      await scene.put(config('two'), password('new'));
      const tried = await roll(scene, 'secret/db --dry-run');
      expect(JSON.parse(tried.stdout).items).toMatchObject([
        { name: 'pinned', result: 'rolled', sources: ['secret/db'], takesAlong: [] },
        { name: 'plain', result: 'rolled', takesAlong: ['configmap/app'] },
      ]);
      expect(await scene.rolls([plain, pinned])).toEqual([0, 0]);

      expect(await roll(scene, 'secret/db')).toMatchObject({ code: 0, stdout: tried.stdout });
      await scene.until('one+new', 'pinned', ['value', 'password']);
      await scene.until('two+new', 'plain', ['value', 'password']);
      expect((await scene.event(plain, 'ConfigChanged')).message).toContain(
        'for the reason "it has \\"leaked\\""',
      );
      expect(JSON.stringify((await scene.get(plain)).metadata)).not.toContain(ROLL);
      expect(results(await roll(scene, 'secret/db'))).toEqual([
        'pinned unchanged',
        'plain unchanged',
      ]);
      expect(results(await roll(scene, 'deploy/pinned'))).toEqual(['pinned rolled']);
      await scene.until('two', 'pinned');
      expect(await scene.values('other')).toBe('one');
    });

    test.concurrent(
      'skips a workload that would take failed config, with exit code 1',
      async () => {
        const canary = workload('Deployment', 'canary', {
          ...reading('configmap/app'),
          annotations: { [PIN]: 'true', 'confighash.dev/on-failure': 'rollback' },
        });
        const pinned = app('pinned', { [PIN]: 'true', [ORDER]: '1' });
        const scene = await open(canary, pinned, app('plain', HELD, WITH_SECRET));
        await scene.annotate(app('plain'), { [ORDER]: '2' });
        await scene.put(config('bad'));
        await scene.event(canary, 'RolledBack');
        await waitFor('a halt', async () => recordOf(await scene.get(pinned)).waiting?.kept);
        await scene.annotate(pinned, HELD);
        await scene.put(password('new'));
        const done = await roll(scene, 'secret/db');
        expect([done.code, results(done)]).toEqual([1, ['pinned queued', 'plain skipped']]);
        expect(done.stdout).toContain('configmap/app, which has failed or was rolled back');
        await scene.until('one+new', 'pinned', ['value', 'password']);
        expect(scene.appsThatRead('bad')).toEqual(['canary']);
      },
    );

    test.concurrent.each([
      ['roll secret/db', /required option '--reason/],
      ['roll secret/db --reason=', /one line of at most 200/],
      ['roll secret/none --reason=x', /rolls no workload for secret\/none/],
      ['roll deploy/web -A --reason=x', /-A takes only ConfigMaps and Secrets/],
      ['wait deploy/web -A', /-A takes only ConfigMaps and Secrets/],
    ])('%s is an error', async (line, stderr) => {
      expect(await cluster.confighash(line.split(' '))).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(stderr),
      });
    });
  });

  describe('reloading in place', () => {
    const rules = (a, b = '1') => configMap('rules', { a, b });
    const RELOADS = { [RELOAD_SOURCES]: 'configmap/rules' };
    const mounted = mounting('configmap/rules');

    test.concurrent('only a key in a variable or a subPath mount rolls', async () => {
      const subPath = { name: 'rules', mountPath: '/b', subPath: 'b' };
      const apps = [
        app('files', RELOADS, mounted),
        app('variable', RELOADS, { ...mounted, env: [keyOf('configmap/rules', 'b')] }),
        app('part', RELOADS, { ...mounted, volumeMounts: [...mounted.volumeMounts, subPath] }),
      ];
      const scene = await open(rules('1'), ...apps);
      await scene.put(rules('2'));
      await scene.settled();
      expect(await scene.rolls(apps)).toEqual([0, 0, 0]);
      await scene.put(rules('2', '2'));
      await scene.settled();
      expect(await scene.rolls(apps)).toEqual([0, 1, 1]);
      await scene.annotate(apps[0], { [RELOAD_SOURCES]: null });
      await scene.settled();
      expect(await scene.rolls([apps[0]])).toEqual([0]);
      expect((await scene.json('status deploy/files')).items[0].pods.stale).toBe(1);

      const onlyVariables = app('env', RELOADS, reading('configmap/rules'));
      expect((await scene.kubectl(['apply', '-f-'], onlyVariables)).stderr).toContain(
        'configmap/rules still rolls',
      );
    });

    test.concurrent(
      'wait takes the files for old until they must be new, and says what it checked',
      async () => {
        const scene = await open(rules('1'), app('web', RELOADS, mounted));
        const pipeline = `--kubeconfig=${await pipelineKubeconfig(scene)}`;
        await scene.put(rules('2'));
        for (const target of ['configmap/rules', 'deploy/web'])
          expect(await scene.run(`wait ${target} --timeout=0s`, pipeline)).toMatchObject({
            code: 1,
            stderr: expect.stringMatching(
              /not that the processes.*0 of 1 pods current, reloading/s,
            ),
          });
        await waitFor('the next second', async () => {
          await scene.deletePod((await scene.pods())[0]);
          return (await scene.run('wait configmap/rules --timeout=2s', pipeline)).code === 0;
        });
        expect((await scene.json('wait configmap/rules')).items).toMatchObject([
          { done: true, reloaded: ['configmap/rules'] },
        ]);
      },
    );

    test.concurrent(
      'pods that mount a snapshot roll once more, and then mount the source',
      async () => {
        const web = app('web', { [PIN]: 'true' }, { ...mounted, ...reading('configmap/app') });
        const scene = await open(rules('1'), web);
        await policiesOf(scene).put('reload', { reloadSources: ['configmap/*'] });
        await scene.settled();
        await scene.put(rules('2'));
        await scene.until('2', 'web', ['/a']);
        await scene.settled();
        const stored = await scene.get(web);
        expect([snapshotIn(stored, 'rules'), snapshotIn(stored)]).toEqual([
          undefined,
          expect.any(String),
        ]);
        await scene.put(rules('3'));
        await scene.settled();
        expect(await scene.rolls([web])).toEqual([1]);
        await scene.put(withImage(web, 'app:2'));
        await scene.until('3+app:2', 'web', ['/a', 'image']);
      },
    );
  });

  test('roll stores nothing while the webhook is down, and says so', async () => {
    const web = app('web', HELD);
    const scene = await open(web);
    await scene.put(password('new'));
    await scene.event(web, 'RollDeferred');
    const { annotations } = (await scene.get(web)).metadata;
    await cluster.replica.daemon.stop();
    for (const who of [[], [scene.team]])
      expect(await scene.run('roll secret/db --reason=x', ...who)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('webhook'),
      });
    expect((await scene.get(web)).metadata.annotations).toEqual(annotations);
  });
});
