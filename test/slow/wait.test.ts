import { beforeAll, describe, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { HOLD, IGNORE, VERDICT } from '../../src/base/names.js';
import { sleep } from '../../src/support/time.js';
import { chartAccount } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { Caller } from '../support/hash-api.js';
import { needs } from '../support/needs.js';
import { configMap, keyOf, reading, secret, workload } from '../support/objects.js';
import { pipelineKubeconfig } from '../support/pipeline.js';

needs('control-plane', 'helm3')('pods as the measure', () => {
  const cluster = useCluster({ serve: [] });
  const serve = async (...args) => {
    const kubeconfig = cluster.plane.writeKubeconfig('chart', await chartAccount(cluster.plane));
    await cluster.restart(['--rollout-timeout=4s', ...args], { kubeconfig });
  };
  beforeAll(() => serve());

  const db = (password) => secret('db', { password, user: 'u' });
  const app = (kind, name, spec = {}, options = {}) =>
    workload(kind, name, {
      ...reading('secret/db'),
      spec: { ...(kind !== 'DaemonSet' && { replicas: 2 }), ...spec },
      ...options,
    });

  /** A namespace whose pods hang if their app is in `broken`, and a pipeline's commands for it. */
  async function open(objects, sceneOptions?) {
    const broken = new Set();
    const start = ({ pod }) => (broken.has(pod.metadata.labels?.app) ? 'hang' : 'ready');
    const scene = await cluster.runningScene({ ...sceneOptions, kubelet: { start } });
    const pipeline = await pipelineKubeconfig(scene);
    const admin = (line) => cluster.confighash([...line.split(' '), '-n', scene.namespace]);
    const run = (line) => admin(`${line} --kubeconfig=${pipeline}`);
    await scene.put(db('1'), ...objects);
    const names = objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`).join(' ');
    if (names) expect(await run(`wait ${names} --timeout=60s`)).toMatchObject({ code: 0 });
    return {
      scene,
      broken,
      admin,
      run,
      json: async (line) => JSON.parse((await admin(`${line} -ojson`)).stdout),
    };
  }
  const summary = ({ name, state, pods, rollout }) =>
    `${name} ${state} ${pods.stale}/${pods.total} ${rollout}`;

  describe('consumers that a roll does not reach', () => {
    const all = [
      app('Deployment', 'failing', { progressDeadlineSeconds: 4 }),
      app('Deployment', 'fine'),
      app('Deployment', 'paused'),
      app('StatefulSet', 'on-delete', { updateStrategy: { type: 'OnDelete' } }),
      app('StatefulSet', 'partitioned', { updateStrategy: { rollingUpdate: { partition: 1 } } }),
      app('StatefulSet', 'stuck'),
    ];
    const [failing, fine, paused, onDelete, partitioned, stuck] = all;
    const EXPECTED = [
      'failing current 2/3 failed',
      'fine current 0/2 complete',
      'paused current 2/2 stalled',
      'on-delete current 2/2 stalled',
      'partitioned current 1/2 stalled',
      'stuck current 1/2 failed',
    ];
    let it;
    beforeAll(async () => {
      it = await open(all);
      await it.scene.patch(paused, { spec: { paused: true } });
      it.broken.add('failing').add('stuck');
      await it.scene.put(db('2'));
      for (const each of [failing, stuck]) await it.scene.event(each, 'RolloutFailed');
    });

    test('status shows their stale pods, and what would replace them', async () => {
      expect((await it.json('status')).items.map(summary)).toEqual(EXPECTED);
      const { stdout } = await it.admin('status sts/on-delete deploy/paused sts/stuck');
      expect(stdout).toMatch(/statefulset\/on-delete +current +2 +2 +stalled +stale/);
      expect(stdout).toMatch(/on-delete-0, on-delete-1; .*delete pod on-delete-0/);
      expect(stdout).toMatch(/rollout resume deployment\/paused/);
      expect(stdout).toMatch(/stuck-0; .*fix the failed rollout.* delete pod stuck-1/);
      expect((await it.admin('why sts/partitioned')).stdout).toMatch(
        /1 of 2 current; stale: partitioned-0\n.*partition\nRollout: +stalled/,
      );
    });

    test('wait exits 1 and names each of them', async () => {
      const { code, stderr } = await it.run('wait secret/db');
      const named = [...stderr.matchAll(/^ {2}\w+\/([-\w]+): /gm)].map(([, name]) => name);
      expect([code, named.sort()]).toEqual([
        1,
        ['failing', 'on-delete', 'partitioned', 'paused', 'stuck'],
      ]);
      expect(await it.run('wait deploy/paused --timeout=1s')).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/^error: timed out/),
      });
    });

    test('Events and metrics tell a roll that began from one that completed', async () => {
      const outcomes = async (object) =>
        (await it.scene.list('v1', 'events'))
          .filter(
            ({ involvedObject, reason }) =>
              involvedObject.name === object.metadata.name && /^Rollout/.test(reason),
          )
          .map(({ reason }) => reason.slice('Rollout'.length));
      expect((await Promise.all(all.map(outcomes))).map(String)).toEqual([
        'Failed',
        'Complete',
        'Stalled',
        'Stalled',
        'Stalled',
        'Failed',
      ]);
      expect(JSON.stringify(await it.scene.list('v1', 'events'))).not.toMatch(/rolled/i);
      const metric = (name) => cluster.replica.metric(`confighash_${name}`);
      expect(await metric('stale_pods{cause="stalled"}')).toBe(5);
      expect(await metric('stale_pods{cause="failed"}')).toBe(3);
      expect(await metric('stale_seconds{cause="failed"}')).toBeGreaterThan(3);
      expect(await metric('rollouts_total{kind="Deployment",outcome="complete"}')).toBe(1);
      expect(await metric('rollout_duration_seconds_count')).toBe(1);
    });

    test('the hash API, and a caller who may not list pods, count the same by status', async () => {
      const caller = await Caller.create(cluster);
      const lists = await Promise.all(
        ['deployments', 'statefulsets'].map((each) => caller.list(`/v1/${each}`)),
      );
      expect(lists.flat().map(summary)).toEqual(EXPECTED);

      await it.scene.kubectl([
        'create',
        'role',
        'apps',
        '--verb=get,list,patch',
        '--resource=deploy,sts,ds',
      ]);
      await it.scene.kubectl([
        'create',
        'rolebinding',
        'apps',
        '--role=apps',
        `--serviceaccount=${it.scene.namespace}:default`,
      ]);
      const as = `--kubeconfig=${cluster.plane.writeKubeconfig('apps', await cluster.plane.tokenFor(it.scene.namespace, 'default'))}`;
      const { items } = await waitFor('the Role', () => it.json(`status ${as}`));
      expect(items.map(summary)).toEqual(EXPECTED);
      expect(items[0]).toMatchObject({ verified: true, podsFrom: 'status' });
      expect(await it.admin(`wait deploy/fine ${as}`)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('pods may not be listed'),
      });
    });

    test('a new leader repeats no Event, and reports the rollouts that complete later', async () => {
      await serve();
      await it.scene.settled();
      await it.scene.patch(partitioned, {
        spec: { updateStrategy: { rollingUpdate: { partition: 0 } } },
      });
      await it.scene.patch(paused, { spec: { paused: false } });
      await it.scene.kubectl(['delete', 'pods', '-l', 'app=on-delete', '--wait=false']);
      for (const each of [partitioned, paused, onDelete])
        await it.scene.event(each, 'RolloutComplete');
      expect(await it.run('wait sts/partitioned sts/on-delete deploy/paused')).toMatchObject({
        code: 0,
      });
      expect(await it.scene.events(failing, 'RolloutFailed')).toHaveLength(1);
      expect(await it.scene.events(fine, 'RolloutComplete')).toHaveLength(1);
    });

    test('wait sees a failed rollout through its fix', async () => {
      await it.scene.put(db('1'));
      expect(await it.run('wait deploy/failing')).toMatchObject({ code: 0 });
    });
  });

  test('wait straight after an apply waits for the new pods, and for the old to be gone', async () => {
    const web = app('Deployment', 'web');
    const { scene, run } = await open([web, app('DaemonSet', 'agent')]);
    const [old] = await scene.pods('web');
    const release = scene.linger(old);
    await serve('--settle=3s');
    await scene.put(db('2'));
    expect(await run('wait secret/db --timeout=0s')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('pending: secret/db changed'),
    });
    await scene.event(web, 'RolloutComplete');
    expect(await run('wait deploy/web --timeout=0s')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`stale: ${old.metadata.name};`),
    });
    const waiting = run('wait secret/db');
    release();
    expect(await waiting).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/No stale pod is left.\n$/),
    });
    expect(await scene.rolls([web])).toEqual([1]);
    expect(JSON.stringify(await scene.versions(web))).not.toContain(VERDICT);
    await serve();
  });

  test('without a verdict wait exits 2, whatever is stored on the workload', async () => {
    const web = app('Deployment', 'web');
    const { scene, run, admin } = await open([web]);
    const options = {
      contentType: 'application/merge-patch+json',
      body: {},
      query: { dryRun: 'All', fieldManager: 'confighash:verdict@1' },
    };
    const { metadata } = await cluster.plane.client.request('PATCH', scene.path(web), options);
    await scene.annotate(web, { [VERDICT]: metadata.annotations[VERDICT] });
    await cluster.replica.daemon.stop();
    await scene.put(db('2'));
    expect(await run('wait secret/db')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no verdict on deployment/web'),
    });
    expect(await admin('wait secret/db --timeout=0s')).toMatchObject({ code: 1 });
    await serve();
    expect(await run('wait secret/db')).toMatchObject({ code: 0 });
  });

  test('readers that confighash does not roll are listed, and hold wait up', async () => {
    const ownerReferences = [
      { apiVersion: 'example.com/v1', kind: 'Database', name: 'db', uid: '1', controller: true },
    ];
    const owned = app('StatefulSet', 'operated', {}, { metadata: { ownerReferences } });
    const ignored = app('Deployment', 'ignored', {}, { annotations: { [IGNORE]: 'true' } });
    const { scene, run, json } = await open([app('Deployment', 'web'), owned, ignored]);
    const spec = {
      restartPolicy: 'Never',
      containers: [{ name: 'app', image: 'app', env: [keyOf('secret/db', 'password')] }],
    };
    const job = await scene.put({
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: 'backup' },
      spec: { template: { spec } },
    });
    const pod = (name, metadata = {}) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name, ...metadata },
      spec,
    });
    const ofJob = pod('backup-1', {
      ownerReferences: [
        {
          apiVersion: 'batch/v1',
          kind: 'Job',
          name: 'backup',
          uid: job.metadata.uid,
          controller: true,
        },
      ],
    });
    await scene.put(ofJob, pod('debug'));
    await scene.put({
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name: 'nightly' },
      spec: { schedule: '@daily', jobTemplate: { spec: { template: { spec } } } },
    });
    await waitFor('them to run', async () =>
      (await scene.list('v1', 'pods')).every(({ status }) => status.phase === 'Running'),
    );

    await scene.put(db('2'));
    expect(await run('wait secret/db --watched-only')).toMatchObject({ code: 0 });
    const { readers } = await json('why secret/db');
    expect(
      readers.map(
        (each) => `${each.kind}/${each.name} ${each.keys} ${each.watched} ${each.pods.stale}`,
      ),
    ).toEqual([
      'Deployment/ignored * false 2',
      'Deployment/web * true 0',
      'StatefulSet/operated * false 2',
      'Job/backup password false 1',
      'Pod/debug password false 1',
      'CronJob/nightly password false 0',
    ]);
    expect(await run('wait secret/db --timeout=0s')).toMatchObject({ code: 1 });

    await sleep(1000);
    scene.kubelet.complete(await scene.get(ofJob));
    // kubectl would wait for ever if a pod's namesake came between its first read and its watch.
    await scene.kubectl(['delete', 'pod', 'operated-0', 'operated-1', '--wait=false']);
    await scene.kubectl(['rollout', 'restart', 'deploy/ignored']);
    expect(await run('wait sts/operated deploy/ignored')).toMatchObject({ code: 0 });
    expect((await run('wait secret/db --timeout=0s')).stderr).toMatch(
      /^error: timed out\n {2}pod\/debug: .*\n.*delete pod debug\n$/,
    );
    await scene.delete(pod('debug'));
    expect(await run('wait secret/db')).toMatchObject({ code: 0 });
  });

  test('a hold for one source does not hold up a wait for another', async () => {
    const web = app(
      'Deployment',
      'web',
      {},
      { ...reading('secret/db', 'configmap/app'), annotations: { [HOLD]: 'true' } },
    );
    const { scene, run } = await open([]);
    await scene.put(configMap('app', { a: '1' }), web, configMap('app', { a: '2' }));
    expect(await run('wait secret/db')).toMatchObject({ code: 0 });
    const file = cluster.plane.write(
      'app.yaml',
      `\uFEFF---\r\n---\r\n${JSON.stringify(configMap('app', {}))}\r\n`,
    );
    expect(await run(`wait -f ${file} --timeout=0s`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${HOLD} is set`),
    });
  });

  test('a halted wave ends wait at once', async () => {
    const pair = ['a', 'b'].map((name) => app('Deployment', name));
    const { scene, run, broken } = await open(pair);
    await serve('--max-concurrent-rollouts=9');
    broken.add('a').add('b');
    await scene.put(db('2'));
    const { code, stderr } = await run('wait secret/db');
    const first = /cannot arrive\n {2}deployment\/(.): .*rollout failed/.exec(stderr)?.[1];
    expect([code, first]).toEqual([1, expect.any(String)]);
    expect(await run(`wait deploy/${first === 'a' ? 'b' : 'a'}`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(
        /cannot arrive\n.*the rollout of deployment\/. failed.*\n.*next step: fix the config/,
      ),
    });
    await serve();
  });

  test('in a namespace that is not enabled, pods are judged by their age', async () => {
    const { scene, run } = await open([app('Deployment', 'web')], { enabled: false });
    await sleep(1000);
    await scene.put(db('2'));
    expect(await run('wait deploy/web --timeout=0s')).toMatchObject({ code: 1 });
    await scene.enable();
    await scene.settled();
    expect((await run('wait deploy/web --timeout=0s')).stderr).toContain(
      'rollout restart deployment/web',
    );
  });

  test('status --watch prints a workload again when it changes', async () => {
    const { scene } = await open([
      app('Deployment', 'web', {}, { annotations: { [HOLD]: 'true' } }),
    ]);
    const watch = cluster.plane.spawn(
      'status',
      process.execPath,
      [CONFIGHASH, 'status', '-w', '-n', scene.namespace],
      cluster.plane.env,
    );
    await watch.until('a first line', async () => watch.output().includes('current'));
    await scene.put(db('2'));
    await watch.until('a second line', async () => watch.output().includes('waiting'));
    await watch.stop();
    expect(watch.output()).toMatch(
      /^WORKLOAD.*\n.*current +2 +0 +complete\n.*waiting +2 +2 +complete.*\n$/,
    );
  });

  test.each([
    ['wait', /name what to wait for/],
    [
      'wait secret/misspelt',
      /nothing reads secret\/misspelt in default, and there is no such object/,
    ],
    ['wait deploy/none', /there is no Deployment none/],
    ['wait pod/x', /is not KIND\/NAME/],
    ['wait deploy/x --timeout=5', /Use a duration/],
    ['status secret/db', /is not a workload/],
    ['history deploy/a deploy/b', /name one workload/],
  ])('%s exits 2 and says why', async (line, message) => {
    expect(await cluster.confighash(line.split(' '))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  });

  test.each(['Deployment', 'StatefulSet', 'DaemonSet'])(
    'history tells what changed in each revision of a %s, and who changed it',
    async (kind) => {
      const release = (image) => app(kind, 'web', {}, { image });
      const { scene, run, admin, json } = await open([release('app:1')]);
      const arrive = async () => expect(await run(`wait ${kind}/web`)).toMatchObject({ code: 0 });
      await serve('--settle=2s');
      await scene.kubectl([
        'patch',
        'secret',
        'db',
        '--field-manager=vault',
        '-p',
        '{"stringData":{"password":"planted-2"}}',
      ]);
      await arrive();
      await scene.kubectl(
        ['apply', '--server-side', '--force-conflicts', '--field-manager=helm', '-f-'],
        secret('db', { password: 'planted-2', user: 'planted-3' }),
        release('app:2'),
      );
      await arrive();
      await scene.kubectl(['set', 'image', `${kind}/web`, 'app=app:3']);
      await arrive();
      await scene.kubectl(['delete', 'events', '--all']);

      const line = ({ revision, cause, outcome, sources, manager, images }) =>
        [
          revision,
          cause,
          outcome,
          ...sources.flatMap(({ keys, managers }) => [keys, managers]),
          manager,
          images,
        ]
          .join(' ')
          .replace(/ +/g, ' ')
          .trim();
      expect((await json(`history ${kind}/web`)).items.map(line)).toEqual([
        '1 created complete app:1',
        '2 config complete password vault',
        '3 both complete user helm helm app:2',
        '4 template complete kubectl-set app:3',
      ]);
      const { stdout } = await admin(`history ${kind} web`);
      expect(stdout).toMatch(
        /both +complete +secret\/db \(user\) by helm\n +pod template \(app:2\) by helm\n/,
      );
      expect(JSON.stringify([stdout, await scene.versions(release(''))])).not.toContain('planted');

      // Going back reuses a revision, which must not tell its old story again.
      await scene.kubectl(['set', 'image', `${kind}/web`, 'app=app:2']);
      await arrive();
      expect((await json(`history ${kind}/web`)).items.map(line).at(-1)).toBe(
        '5 template complete kubectl-set app:2',
      );
    },
  );
});
