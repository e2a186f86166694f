import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { configMap, reading, recordOf, secret, snapshotIn, workload } from '../support/objects.js';
import { config, pinned, pinnedScene } from '../support/pinned.js';
import { useReleases } from '../support/release.js';

const ROLLBACK = { annotations: { 'confighash.dev/on-failure': 'rollback' } };
const HOLD = { annotations: { 'confighash.dev/hold': 'true' } };

needs('control-plane', 'helm3')('doctor, on leaving confighash and on restoring a backup', () => {
  const cluster = useCluster();
  const newRelease = useReleases(cluster);
  let env;

  // The printed commands must log in by their own flags, so the default kubeconfig is invalid.
  beforeAll(() => {
    const bin = join(cluster.plane.folder, 'pasted');
    mkdirSync(bin, { recursive: true });
    symlinkSync(cluster.plane.binaries.kubectl, join(bin, 'kubectl'));
    symlinkSync(toolBinary('helm3'), join(bin, 'helm'));
    env = {
      PATH: bin + delimiter + process.env.PATH,
      KUBECONFIG: cluster.plane.writeKubeconfig('nobody', 'invalid-token'),
    };
  });

  async function install(values = {}) {
    const release = await newRelease();
    await release.install({ tls: { mode: 'selfManaged' }, pinning: ['configmaps'], ...values });
    await release.reachable(await cluster.scene());
    return release;
  }

  async function doctor(...args) {
    const kubeconfig = `--kubeconfig=${cluster.plane.kubeconfig}`;
    const { code, stdout, stderr } = await cluster.confighash([
      'doctor',
      '-ojson',
      kubeconfig,
      ...args,
    ]);
    expect(stderr).toBe('');
    const { items } = JSON.parse(stdout);
    const about = (text) => items.filter(({ message }) => message.includes(text));
    return { code, items, about };
  }

  /** Runs the command that a fix ends with. */
  async function paste({ fix }) {
    const [, command] = /: ((?:kubectl|helm) --kubeconfig.*)$/.exec(fix);
    const result = await cluster.plane.run('bash', ['-ec', `set -o pipefail; ${command}`], { env });
    expect({ command, ...result }).toMatchObject({ code: 0 });
  }

  async function refusing(web, ...others) {
    const scene = await pinnedScene(cluster, web, ...others);
    await scene.put(config('bad'));
    await scene.event(web, 'RolledBack');
    await scene.until('one one', 'web');
    return scene;
  }

  test('--uninstall names what would break, and its commands lead to a clean cluster', async () => {
    const release = await install();
    const web = pinned('Deployment', 'web', ROLLBACK);
    const refused = await refusing(web);
    const worker = workload('Deployment', 'worker', { ...reading('secret/db'), ...HOLD });
    const held = await pinnedScene(
      cluster,
      pinned('StatefulSet', 'web', HOLD),
      secret('db', { value: 'old' }),
      worker,
    );
    await held.put(config('two'), secret('db', { value: 'hunter2' }));
    await held.event(worker, 'RollDeferred');
    const healthy = await refused.uids();

    const first = await doctor('--uninstall');
    const fixes = [
      first.about(`deployment ${refused.namespace}/web:`),
      first.about(`statefulset ${held.namespace}/web:`),
      first.about(`deployment ${held.namespace}/worker:`),
    ].flat();
    expect(fixes).toMatchObject([
      {
        check: 'pins',
        status: 'failed',
        message: expect.stringMatching(/safe.*configmap\/app .*rolled back \(keys: value\)/),
      },
      {
        check: 'pins',
        status: 'failed',
        message: expect.stringMatching(/safe.*not taken a change to configmap\/app/),
      },
      { check: 'waiting', status: 'warning', message: expect.stringContaining('secret/db') },
    ]);
    expect([first.code, first.items.at(-1).status]).toEqual([1, 'skipped']);
    expect(JSON.stringify(first.items)).not.toMatch(/hunter2|helm .*uninstall/);

    for (const finding of fixes) await paste(finding);
    await held.until('two two', 'web');
    await held.until('hunter2', 'worker');
    await refused.settled();
    expect(await refused.uids()).toEqual(healthy);
    const running = [await refused.uids(), await held.uids()];

    const scoped = await doctor('--uninstall', '-n', held.namespace);
    expect([scoped.code, scoped.items.at(-1).fix]).toEqual([0, undefined]);
    const second = await doctor('--uninstall');
    expect([second.code, ...second.items.map(({ status }) => status)]).toEqual([
      0,
      'ok',
      'ok',
      'ok',
      'warning',
    ]);
    await paste(second.items.at(-1));
    expect(await release.registration()).toBeUndefined();
    await release.pods.close();

    const afterwards = ['--uninstall', `--confighash-namespace=${release.namespace}`];
    const third = await doctor(...afterwards);
    for (const finding of third.items.filter(({ fix }) => fix)) await paste(finding);
    const last = await doctor(...afterwards);
    expect([third.code, last.code, last.items.filter(({ fix }) => fix)]).toEqual([0, 0, []]);
    expect(await release.secretData('confighash-key')).toBeUndefined();
    expect([await refused.uids(), await held.uids()]).toEqual(running);

    // Only the snapshots in use are left, so a container can restart and a pod can be replaced.
    for (const [scene, values] of [
      [refused, 'one one'],
      [held, 'two two'],
    ]) {
      const [replaced, restarted] = await scene.pods('web');
      expect((await scene.snapshots()).map(({ metadata }) => metadata.name)).toEqual([
        snapshotIn(restarted),
      ]);
      const before = scene.kubelet.lastStart(restarted);
      scene.kubelet.restart(restarted);
      await waitFor('the restart', () => scene.kubelet.lastStart(restarted) !== before);
      await scene.deletePod(replaced);
      await scene.until(values, 'web');
    }
  }, 300_000);

  test('--uninstall restores any content for a halted wave, and a deleted ConfigMap', async () => {
    await install({ maxConcurrentRollouts: 1 });
    const mounted = {
      envFrom: undefined,
      volumeMounts: [{ name: 'config', mountPath: '/etc/app' }],
      volumes: [{ name: 'config', configMap: { name: 'app' } }],
    };
    const apps = ['a', 'b'].map((name) => pinned('Deployment', name, { ...mounted, ...ROLLBACK }));
    const text = `run 'kubectl get' "$HOME" \\ {{ . }}\n\t\u0001\u0085\u2028 é 😀 ${'x '.repeat(100_000)}`;
    const good = {
      ...configMap('app', { value: 'one', 'app.conf': text, yes: '' }),
      binaryData: { blob: '/wA=' },
    };
    const scene = await cluster.runningScene();
    await scene.put(good);
    // An apply is parsed as YAML, which folds some of those characters.
    await scene.patch(good, { data: good.data });
    await scene.deploy(...apps);
    await scene.put(configMap('app', { value: 'bad', 'app.conf': '', added: '1', blob: 'text' }));
    await scene.event(apps[0], 'RolledBack');
    await waitFor(
      'the halt',
      async () => recordOf(await scene.get(apps[1])).waiting?.reason === 'halted',
    );
    await scene.until('one one one one');
    const healthy = await scene.uids();

    async function restore(problem) {
      const { code, items } = await doctor('--uninstall', '-n', scene.namespace);
      const failures = items.filter(({ status }) => status === 'failed');
      expect([code, failures]).toMatchObject([1, [{ message: expect.stringMatching(problem) }]]);
      await paste(failures[0]);
      const { data, binaryData } = await scene.get(good);
      expect({ data, binaryData }).toEqual({ data: good.data, binaryData: good.binaryData });
      await scene.settled();
      expect((await doctor('--uninstall', '-n', scene.namespace)).code).toBe(0);
      expect(await scene.uids()).toEqual(healthy);
    }
    await restore(/\/a, deployment .*\/b: .*rolled back/);
    await scene.delete(good);
    await restore(/has been deleted/);
  }, 300_000);

  test('--uninstall warns of a rollout that is half done, and of a Job that is due', async () => {
    const release = await install({ cronJobs: true });
    const updateStrategy = { rollingUpdate: { partition: 1 } };
    const scene = await pinnedScene(
      cluster,
      pinned('StatefulSet', 'web', { spec: { updateStrategy } }),
    );
    await scene.put(config('two'));
    await scene.until('one two');

    // With confighash stopped, a Job stays due.
    await release.pods.close();
    await scene.kubectl(['create', 'cronjob', 'report', '--image=app', '--schedule=@daily']);
    await scene.kubectl(['annotate', 'cronjob/report', 'confighash.dev/due=1893456000-3f9c2b71d0']);
    const { code, about } = await doctor('--uninstall', '-n', scene.namespace);
    expect([code, ...about('/report: '), ...about('/web: ')]).toMatchObject([
      0,
      { status: 'warning', message: expect.stringContaining('a Job for a config change is due') },
      { status: 'warning', message: expect.stringContaining('some pods still run earlier config') },
    ]);
  }, 300_000);

  test('names the pods of a backup that lacks their snapshots', async () => {
    await install();
    const web = pinned('Deployment', 'web', ROLLBACK);
    const original = await refusing(web);
    const backup = [await original.get(config('')), await original.get(web)];
    const sets = await original.list('apps/v1', 'replicasets');
    const restorable = ({ metadata: { name, labels, annotations }, ...rest }) => ({
      ...rest,
      metadata: { name, labels, annotations },
      status: undefined,
    });
    // Velero restores pods before their owners, and without owner references.
    const objects = [
      backup[0],
      ...(await original.pods()).map((pod) => ({
        ...pod,
        spec: { ...pod.spec, nodeName: undefined },
      })),
      ...sets.map((each) => ({ apiVersion: 'apps/v1', kind: 'ReplicaSet', ...each })),
      backup[1],
    ];
    async function restored() {
      const scene = await cluster.runningScene();
      await waitFor(
        'its ServiceAccount',
        async () => (await scene.list('v1', 'serviceaccounts'))[0],
      );
      await scene.kubectl(['create', '-f-'], ...objects.map(restorable));
      return scene;
    }
    const lostIn = async ({ namespace }) =>
      (await doctor('-n', namespace)).about('they read a snapshot');
    const names = (await original.pods()).map(({ metadata }) => metadata.name);

    // With the labelled ConfigMaps from the backup, the pods start on the config that they had.
    const completed = await restored();
    const report = await doctor('-n', completed.namespace);
    const [lost] = report.about('they read a snapshot');
    expect([report.code, lost.check, lost.status]).toEqual([1, 'pinning', 'failed']);
    expect(lost.message).toContain(`${names.join(', ')} in ${completed.namespace} cannot start`);
    const [, label] = /labelled (\S+)/.exec(lost.fix);
    const { stdout } = await original.kubectl(['get', 'configmaps', '-l', label, '-ojson']);
    await completed.kubectl(['create', '-f-'], ...JSON.parse(stdout).items.map(restorable));
    await waitFor('the pods to start', async () => (await completed.values()).includes('one one'));
    expect(await lostIn(completed)).toEqual([]);

    // Without them, the ConfigMap is corrected and the pods are replaced.
    const replaced = await restored();
    const [finding] = await lostIn(replaced);
    await replaced.patch(config(''), { data: { value: 'one' } });
    await paste(finding);
    await replaced.until('one one');
    expect(await lostIn(replaced)).toEqual([]);

    // Running pods are not deleted all at once, nor before the refused content is corrected.
    for (const snapshot of await original.snapshots()) await original.delete(snapshot);
    expect(await lostIn(original)).toMatchObject([
      {
        message: expect.stringContaining('run for now'),
        fix: expect.stringMatching(/first correct configmap\/app.* delete pod \S+$/),
      },
    ]);
    const { code, about } = await doctor('--uninstall', '-n', original.namespace);
    expect([code, about('no earlier copy is left').length]).toEqual([1, 1]);
  }, 300_000);
});
