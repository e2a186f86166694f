import { beforeAll, describe, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { DUE, EVICT, HOLD, ON_CHANGE } from '../../src/base/names.js';
import { sleep } from '../../src/support/time.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { CRDS, custom, installCrd, playCloneSets } from '../support/custom-kinds.js';
import { needs, withPolicies } from '../support/needs.js';
import { reading, recordOf, stampOf, workload } from '../support/objects.js';
import { config, pinnedScene } from '../support/pinned.js';

needs('control-plane', 'helm3')('more kinds', () => {
  const cluster = useCluster({ own: true, moreControllers: ['disruption', 'cronjob'] });
  const values = {
    ...{ argoRollouts: true, cronJobs: true, csi: true, evict: true, compat: ['reloader'] },
    workloadKinds: [
      'apps.kruise.io/v1alpha1/clonesets',
      'example.com/v1/statefulsets=spec.pods.template',
    ],
  };
  const serve = () => serveAsChart(cluster, values);
  beforeAll(() => serve());
  const open = (...objects) => pinnedScene(cluster, ...objects);
  const reads = reading('configmap/app');

  test('CRDs that are absent, come or go disturb nothing, and doctor names them', async () => {
    const scene = await open();
    const absent = async () =>
      (await scene.json('doctor')).items
        .filter(({ check }) => check === 'kinds')
        .map(({ message }) => message.split(' ')[5]);
    await scene.settled();
    expect(await absent()).toEqual([
      'rollouts',
      'clonesets',
      'statefulsets',
      'secretproviderclasspodstatuses',
    ]);
    expect(await scene.run('status')).toMatchObject({ code: 0 });

    await installCrd(cluster.plane, 'CloneSet');
    const set = custom('CloneSet', 'web', reads);
    const stamp = stampOf(await scene.put(set));
    await scene.put(config('two'));
    await waitFor('the roll', async () => stampOf(await scene.get(set)) !== stamp);
    await cluster.plane.kubectl(['delete', 'crd', 'clonesets.apps.kruise.io']);
    await scene.settled();
    expect([await absent(), (await scene.run('status')).code]).toEqual([
      expect.arrayContaining(['clonesets']),
      0,
    ]);
    for (const kind of ['CloneSet', 'StatefulSet', 'SecretProviderClassPodStatus'])
      await installCrd(cluster.plane, kind);
    expect(await absent()).toEqual(['rollouts']);
  });

  describe('a custom resource', () => {
    test('rolls once, and wait goes by its pods, also when they are only updated in place', async () => {
      const scene = await open();
      playCloneSets(scene);
      const set = (name, type) =>
        custom('CloneSet', name, { ...reads, spec: { replicas: 2, updateStrategy: { type } } });
      await scene.put(set('web', 'ReCreate'));
      expect(
        (await scene.kubectl(['apply', '-f-'], set('hot', 'InPlaceIfPossible'))).stderr,
      ).toContain('updates pods in place');
      expect(await scene.run('wait clone/web cloneset/hot')).toMatchObject({ code: 0 });
      await sleep(1000);

      await scene.put(config('two'));
      expect(await scene.run('wait cloneset/web')).toMatchObject({ code: 0 });
      expect((await scene.get(set('web'))).metadata.generation).toBe(2);
      await scene.event(set('web'), 'RolloutComplete');
      await scene.event(set('hot'), 'RolloutComplete');
      expect(await scene.run('wait configmap/app --timeout=0s')).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/cloneset\/hot: 0 of 2 pods current.*delete pod/s),
      });
    });

    test("may have a built-in kind's name, another path and no status", async () => {
      const { spec, ...rest } = custom('StatefulSet', 'db', reads);
      const [namesake, builtIn] = [
        { ...rest, spec: { pods: spec } },
        workload('StatefulSet', 'db', reads),
      ];
      const scene = await open(builtIn);
      const stamp = async () => stampOf({ spec: (await scene.get(namesake)).spec.pods });
      await scene.put(namesake);
      const before = await stamp();
      await scene.put(config('two'));
      await waitFor('the roll', async () => (await stamp()) !== before);
      expect((await scene.run('status')).stdout).toMatch(
        /statefulset\/db .*\nstatefulset.example.com\/db +current +0/,
      );
    });
  });

  describe('a CronJob', () => {
    const cron = (name, annotations = {}, spec = {}) => {
      const { template } = workload('Deployment', name, reads).spec;
      template.spec.restartPolicy = 'Never';
      return {
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name, annotations },
        spec: { schedule: '0 0 29 2 *', jobTemplate: { spec: { template } }, ...spec },
      };
    };
    const asks = { [ON_CHANGE]: 'run' };
    const jobs = async (scene) =>
      (await scene.list('batch/v1', 'jobs'))
        .map(({ metadata }) => metadata.ownerReferences[0].name.slice(0, 8))
        .sort()
        .join(' ');
    const until = (scene, wanted) => waitFor(wanted, async () => (await jobs(scene)) === wanted);

    test('starts no Job unless it asks, and then one, also across restarts', async () => {
      const all = [
        cron('plain'),
        cron(`asks-for${'-x'.repeat(22)}`, asks),
        cron('reloader', { 'reloader.stakater.com/auto': 'true' }),
      ];
      const scene = await open(...all);
      await scene.settled();
      expect((await scene.json('why cm/app')).readers.map(({ watched }) => watched)).toEqual([
        true,
        false,
        true,
      ]);
      expect(await jobs(scene)).toBe('');

      await cluster.replica.daemon.stop();
      await scene.put(config('two'));
      await serve();
      await until(scene, 'asks-for reloader');
      await scene.event(all[2], 'JobStarted');
      await waitFor(
        'the note',
        async () => !JSON.stringify(await scene.list('batch/v1', 'cronjobs')).includes(`"${DUE}"`),
      );
      await scene.kubectl(['delete', 'jobs', '--all']);
      await serve();
      await scene.put(...all);
      await scene.settled();
      expect(await jobs(scene)).toBe('');
      expect(
        (await scene.get(all[2])).spec.jobTemplate.spec.template.metadata.annotations,
      ).toBeUndefined();
    });

    withPolicies('that a policy keeps from being marked as done gets an Event', async () => {
      const job = cron('report', asks);
      const scene = await open(job);
      const named = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'keep' } };
      const rule = {
        apiGroups: ['batch'],
        apiVersions: ['v1'],
        operations: ['UPDATE'],
        resources: ['cronjobs'],
      };
      const policy = [
        {
          ...named,
          kind: 'ValidatingAdmissionPolicy',
          spec: {
            matchConstraints: { resourceRules: [rule] },
            validations: [
              {
                expression:
                  'oldObject.metadata.annotations.all(name, name in object.metadata.annotations)',
                message: 'annotations must stay',
              },
            ],
          },
        },
        {
          ...named,
          kind: 'ValidatingAdmissionPolicyBinding',
          spec: { policyName: 'keep', validationActions: ['Deny'] },
        },
      ];
      await scene.kubectl(['apply', '-f-'], ...policy);
      await waitFor('the policy', async () => {
        const args = ['annotate', 'cronjob', 'report', `${ON_CHANGE}-`, '--dry-run=server'];
        return scene.kubectl(args).then(
          ({ code }) => code !== 0,
          () => true,
        );
      });
      await scene.put(config('two'));
      expect((await scene.event(job, 'WriteFailed')).message).toContain('annotations must stay');
      await scene.kubectl(['delete', '-f-'], ...policy);
      await waitFor(
        'the mark to go',
        async () => !(await scene.get(job)).metadata.annotations[DUE],
      );
      expect(await jobs(scene)).toBe('report');
    });

    test('with the longest name leaves an Indexed Job room for its indexes', async () => {
      const job = cron('n'.repeat(52), asks);
      Object.assign(job.spec.jobTemplate.spec, { completionMode: 'Indexed', completions: 100 });
      const scene = await open(job);
      await scene.put(config('two'));
      await scene.event(job, 'JobStarted');
      const [{ metadata }] = await scene.list('batch/v1', 'jobs');
      expect(`${metadata.name}-99`).toHaveLength(63);
    });

    test('keeps to suspend and concurrencyPolicy', async () => {
      const suspended = cron('suspend', asks, { suspend: true });
      const scene = await open(
        suspended,
        ...['Allow', 'Forbid', 'Replace'].map((policy) =>
          cron(policy.toLowerCase(), asks, { concurrencyPolicy: policy }),
        ),
      );
      await scene.put(config('two'));
      await until(scene, 'allow forbid replace');
      const [, forbidding, replaced] = await scene.list('batch/v1', 'jobs');
      await scene.put(config('three'));
      await waitFor('a replacement', async () =>
        (await scene.list('batch/v1', 'jobs')).every(
          ({ metadata }) => metadata.uid !== replaced.metadata.uid,
        ),
      );
      await until(scene, 'allow allow forbid replace');

      await scene.kubectl(['delete', 'job', forbidding.metadata.name]);
      await scene.patch(suspended, { spec: { suspend: false } });
      await until(scene, 'allow allow forbid replace suspend');
    });
  });

  test('a CSI rotation is one roll, however the reports straggle, and shows no version', async () => {
    const volumes = [
      {
        name: 'vault',
        csi: {
          driver: 'secrets-store.csi.k8s.io',
          readOnly: true,
          volumeAttributes: { secretProviderClass: 'db' },
        },
      },
    ];
    const web = workload('Deployment', 'web', {
      volumes,
      volumeMounts: [{ name: 'vault', mountPath: '/vault' }],
      spec: { replicas: 3 },
    });
    const scene = await open(web);
    const report = (podName, version) =>
      scene.put({
        apiVersion: CRDS.SecretProviderClassPodStatus.apiVersion,
        kind: 'SecretProviderClassPodStatus',
        metadata: { name: `${podName}-${scene.namespace}-db` },
        status: {
          podName,
          secretProviderClassName: 'db',
          mounted: true,
          objects: [{ id: 'private-path', version: `private-${version}` }],
        },
      });
    const rollsAfter = async (...reports) => {
      for (const each of reports) await report(...each);
      await scene.settled();
      return (await scene.rolls([web]))[0];
    };
    expect(await rollsAfter(['a', 1], ['b', 1], ['c', 1])).toBe(0);
    expect(Object.keys(recordOf(await scene.get(web)).sources)).toEqual(['secretproviderclass/db']);
    await sleep(2000);
    expect(await rollsAfter(['a', 2])).toBe(1);
    await serve();
    expect(await rollsAfter(['b', 2], ['new', 2], ['late', 1])).toBe(1);
    expect(await rollsAfter(['c', 2], ['late', 2])).toBe(1);
    await sleep(2000);
    expect(await rollsAfter(['new', 3])).toBe(2);
    expect(await scene.run('wait secretproviderclass/db')).toMatchObject({ code: 0 });
    const shown = [
      await scene.get(web),
      await scene.list('v1', 'events'),
      await scene.run('why deploy/web'),
      cluster.replica.daemon.output(),
    ];
    expect(JSON.stringify(shown)).toMatch(/because secretproviderclass\/db changed/);
    expect(JSON.stringify(shown)).not.toContain('private');
  });

  describe('an OnDelete workload', () => {
    const db = (name, annotations = { [EVICT]: 'true' }) =>
      workload('StatefulSet', name, {
        ...reads,
        annotations,
        spec: {
          replicas: 3,
          podManagementPolicy: 'Parallel',
          updateStrategy: { type: 'OnDelete' },
        },
      });
    const evicted = async (scene, object) =>
      (await scene.events(object, 'PodEvicted'))
        .map(({ message }) => /Evicted (\S+),/.exec(message)[1])
        .sort();

    test('that asks has its pods evicted within its budget, up to the first that does not come back', async () => {
      const scene = await open(db('db'), db('other', {}));
      const others = await scene.uids('other');
      await scene.kubectl(['create', 'pdb', 'db', '--selector=app=db', '--min-available=3']);
      await scene.put(config('bad'));
      expect((await scene.event(db('db'), 'EvictionFailed')).message).toMatch(
        /db-2: .*disruption budget/,
      );

      await scene.kubectl(['delete', 'pdb', 'db']);
      await scene.event(db('db'), 'PodEvicted');
      await sleep(7000);
      expect(await evicted(scene, db('db'))).toEqual(['db-2']);

      await scene.put(config('two'));
      expect(await scene.run('wait sts/db')).toMatchObject({ code: 0 });
      expect([await evicted(scene, db('db')), await scene.uids('other')]).toEqual([
        ['db-0', 'db-1', 'db-2', 'db-2'],
        others,
      ]);
    });

    test('is left alone for a change that is not of config, and during a hold', async () => {
      const scene = await open(db('db'), db('held'));
      const uids = await scene.uids();
      await scene.kubectl(['set', 'image', 'sts/db', 'app=app:2']);
      await sleep(4000);
      await scene.annotate(db('db'), { [HOLD]: 'true' });
      await scene.put(config('two'));
      await scene.event(db('held'), 'ConfigChanged');
      await scene.annotate(db('held'), { [HOLD]: 'true' });
      await sleep(5000);
      expect(await scene.uids()).toEqual(uids);
    });
  });
});
