import { randomBytes } from 'node:crypto';
import { afterAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { objectPath } from '../../src/kube/client/paths.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import {
  base64,
  configMap,
  eachKind,
  keyOf,
  reading,
  recordOf,
  secret,
  stampOf,
} from '../support/objects.js';
import { startWebhook } from '../support/policy.js';

const IGNORE = 'confighash.dev/ignore';
const NONE = [0, 0, 0];
const ONCE = [1, 1, 1];

needs('control-plane')('never otherwise', () => {
  const cluster = useCluster({ serve: [] });
  const stops = [];
  afterAll(() => stops.forEach((stop) => stop()));

  const rollsAfterSettling = async (scene, apps) => {
    await scene.settled();
    return scene.rolls(apps);
  };
  const recorded = (scene, apps, check = Boolean) =>
    waitFor('the records', async () =>
      (await Promise.all(apps.map((app) => scene.get(app)))).map(recordOf).every(check),
    );

  test('labelling, scaling, annotating, re-applying, a new key and unlabelling roll nothing', async () => {
    const scene = await cluster.scene({ enabled: false });
    const apps = eachKind('web', reading('secret/db'));
    await scene.kubectl(['apply', '-f-'], secret('db', { p: '1' }), ...apps);
    await scene.enable();
    await recorded(scene, apps);
    await scene.kubectl(['scale', 'deploy/web', 'sts/web', '--replicas=3']);
    await scene.kubectl(['annotate', '-f-', 'team=shop'], ...apps);
    for (const verb of [['apply'], ['apply', '--server-side'], ['replace']])
      await scene.kubectl([...verb, '-f-'], ...apps);
    expect(await rollsAfterSettling(scene, apps)).toEqual(NONE);

    for (const rolls of [0, 1]) {
      const oldKey = recordOf(await scene.get(apps[0])).key;
      await cluster.plane.client.request(
        'PATCH',
        objectPath('secret', OWN_NAMESPACE, 'confighash-key'),
        {
          contentType: 'application/merge-patch+json',
          body: { data: { key: base64(randomBytes(32)) } },
        },
      );
      await recorded(scene, apps, (record) => record.key !== oldKey);
      await scene.kubectl(['replace', '-f-'], ...apps);
      expect(await rollsAfterSettling(scene, apps)).toEqual([rolls, rolls, rolls]);
      await scene.put(secret('db', { p: `rotated-${rolls}` }));
      expect(await rollsAfterSettling(scene, apps)).toEqual([rolls + 1, rolls + 1, rolls + 1]);
    }

    await scene.enable(false);
    await scene.put(secret('db', { p: 'unwatched' }));
    await (await cluster.scene()).settled();
    expect(await scene.revisions(apps)).toEqual([3, 3, 3]);
  });

  /** A namespace without our label, and a policy for it that is called after confighash. */
  async function policed(name) {
    const scene = await cluster.scene({ enabled: false, name });
    const apps = eachKind('web', reading('secret/db'));
    const patch = [{ op: 'add', path: '/spec/template/spec/priorityClassName', value: 'policy' }];
    const addPolicy = async () => {
      stops.push(
        await startWebhook(cluster.plane, { name: `z-${name}`, label: name }, () => patch),
      );
      await scene.patchNamespace({ labels: { [name]: 'true' } });
      const probe = () =>
        scene.kubectl(['create', 'deploy', 'probe', '--image=x', '--dry-run=server', '-oyaml']);
      await waitFor('the policy', async () => (await probe()).stdout.includes('priorityClassName'));
    };
    return { scene, apps, addPolicy };
  }

  test('adoption under an older policy that edits templates rolls nothing, nor does replace', async () => {
    const { scene, apps, addPolicy } = await policed('older');
    await addPolicy();
    await scene.put(secret('db', { p: '1' }), ...apps);
    await scene.enable();
    await recorded(scene, apps);
    await scene.kubectl(['replace', '-f-'], ...apps);
    expect(await rollsAfterSettling(scene, apps)).toEqual(NONE);
    await scene.put(secret('db', { p: '2' }));
    expect(await rollsAfterSettling(scene, apps)).toEqual(ONCE);
  });

  test('adoption under a newer policy is called off with a Warning, until the next write', async () => {
    const { scene, apps, addPolicy } = await policed('newer');
    await scene.put(secret('db', { p: '1' }), ...apps);
    await addPolicy();
    await scene.enable();
    for (const app of apps)
      expect((await scene.event(app, 'AdoptionBlocked')).type).toBe('Warning');
    expect(await rollsAfterSettling(scene, apps)).toEqual(NONE);
    expect(cluster.writes(scene)).toEqual([]);
    expect(await cluster.replica.metric('confighash_adoption_blocked')).toBe(3);

    await scene.kubectl(['annotate', '-f-', 'team=shop'], ...apps);
    await recorded(scene, apps);
    await waitFor(
      'the gauge',
      async () => (await cluster.replica.metric('confighash_adoption_blocked')) === 0,
    );
  });

  test('a key that is not read, metadata and key order roll nothing and write nothing', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', { env: [keyOf('secret/db', 'p')], ...reading('configmap/app') });
    await scene.put(
      configMap('app', { a: '1', b: '2' }),
      secret('db', { p: '1', q: '1' }),
      ...apps,
    );
    await scene.put(secret('db', { p: '1', q: '2', r: '3' }));
    const metadata = { labels: { chart: '2' }, annotations: { note: 'new' } };
    await scene.kubectl(['replace', '-f-'], configMap('app', { b: '2', a: '1' }, metadata));
    expect(await rollsAfterSettling(scene, apps)).toEqual(NONE);
    expect(cluster.writes(scene)).toEqual([]);
  });

  test('what is ignored rolls nothing, and nor does adding or removing the marker', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('configmap/ca-bundle', 'configmap/app', 'secret/db'));
    const config = (v, p = '1') => [
      configMap('ca-bundle', { v }),
      configMap('app', { v }),
      secret('db', { nonce: v, p }),
    ];
    const mark = async (on) => {
      await scene.annotate(configMap('app'), { [IGNORE]: on ? 'true' : null });
      const value = on ? 'configmap/ca-*, secret/db:nonce' : null;
      for (const app of apps) await scene.annotate(app, { 'confighash.dev/ignore-sources': value });
    };
    await scene.put(...config('1'), ...apps);
    await mark(true);
    await scene.put(...config('2'));
    expect(await rollsAfterSettling(scene, apps)).toEqual(NONE);
    await mark(false);
    for (const app of apps) await scene.annotate(app, { [IGNORE]: 'true' });
    await scene.put(...config('3', '2'));
    for (const app of apps) await scene.annotate(app, { [IGNORE]: null });
    expect(await rollsAfterSettling(scene, apps)).toEqual(NONE);

    await scene.annotate(configMap('app'), { [IGNORE]: 'true' });
    await recorded(scene, apps, (record) => !record.sources['configmap/app']);
    await scene.put(configMap('app', { v: '4' }));
    expect(await rollsAfterSettling(scene, apps)).toEqual(NONE);
    await scene.put(secret('db', { nonce: '4', p: '2' }));
    expect(await rollsAfterSettling(scene, apps)).toEqual(ONCE);
  });

  test.each([
    ['client-side', ['apply'], []],
    ['server-side', ['apply', '--server-side'], ['--server-side']],
    ['by replace', ['replace'], []],
  ])(
    'a manifest with no stamp or a stale one, applied %s, changes nothing',
    async (_title, verb, diffFlags) => {
      const scene = await cluster.scene();
      const apps = eachKind('web', reading('secret/db'));
      await scene.put(secret('db', { p: '1' }));
      await scene.kubectl(verb[0] === 'replace' ? ['create', '-f-'] : [...verb, '-f-'], ...apps);
      const { metadata, spec } = await scene.get(apps[0]);
      const stale = eachKind('web', {
        ...reading('secret/db'),
        annotations: { 'confighash.dev/sources': metadata.annotations['confighash.dev/sources'] },
        templateAnnotations: spec.template.metadata.annotations,
      });
      await scene.put(secret('db', { p: '2' }));
      expect(await rollsAfterSettling(scene, apps)).toEqual(ONCE);

      for (const manifests of [apps, stale, apps]) {
        await scene.kubectl([...verb, '-f-'], ...manifests);
        await scene.revisions(apps);
        expect((await scene.kubectl(['diff', ...diffFlags, '-f-'], ...manifests)).stdout).toBe('');
      }
      expect(await rollsAfterSettling(scene, apps)).toEqual(ONCE);
    },
  );

  test.each([true, false])(
    'rollout undo after a change to config is no roll, and warns (created stamped: %s)',
    async (enabled) => {
      const scene = await cluster.scene({ enabled });
      const apps = eachKind('web', reading('secret/db'));
      await scene.put(secret('db', { p: '1' }), ...apps);
      await scene.enable();
      await recorded(scene, apps);
      await scene.revisions(apps);
      await scene.put(secret('db', { p: '2' }));
      await scene.settled();
      expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
      for (const { kind } of apps) {
        const { stderr } = await scene.kubectl(['rollout', 'undo', `${kind}/web`]);
        expect(stderr).toMatch(/Warning: confighash: .*config is not rolled back/);
      }
      expect(await rollsAfterSettling(scene, apps)).toEqual(ONCE);
    },
  );

  test('rollout restart is one roll, theirs', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('secret/db'));
    await scene.put(secret('db', { p: '1' }), ...apps);
    await scene.kubectl(['rollout', 'restart', 'deploy/web', 'sts/web', 'ds/web']);
    expect(await rollsAfterSettling(scene, apps)).toEqual(ONCE);
    for (const app of apps) expect(new Set((await scene.versions(app)).map(stampOf)).size).toBe(1);
    expect(cluster.writes(scene)).toEqual([]);
  });

  test('status and scale updates cost no reads', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('secret/counted'));
    await scene.put(secret('counted', { p: '1' }), ...apps);
    await scene.settled();
    const reads = () =>
      cluster.requests().filter(({ objectRef }) => objectRef?.name === 'counted').length;
    const before = reads();
    for (const replicas of [2, 3, 0])
      await scene.kubectl(['scale', 'deploy/web', 'sts/web', `--replicas=${replicas}`]);
    await scene.settled();
    expect([before > 0, reads()]).toEqual([true, before]);
  });
});
