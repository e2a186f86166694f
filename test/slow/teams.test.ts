// What a team gets with rights in its own namespace alone, and with policies off.
import { beforeAll, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { HOLD, PIN, WINDOW } from '../../src/base/names.js';
import { useCluster } from '../support/cluster.js';
import { serveAsChart } from '../support/chart.js';
import { needs } from '../support/needs.js';
import { reading, secret, workload } from '../support/objects.js';
import { config, pinned } from '../support/pinned.js';
import { kubeconfigWith, teamKubeconfig, WAIT_ROLE } from '../support/pipeline.js';
import { guarded } from '../support/proven.js';
import { yamlIn } from '../support/snippets.js';

const reader = (name, options = {}) =>
  workload('Deployment', name, { ...reading('configmap/app'), ...options });

/** A window that is closed for the next hours. */
const CLOSED = `0 ${(new Date().getUTCHours() + 12) % 24} * * * 1h`;

needs('control-plane', 'helm3')('a team', () => {
  const cluster = useCluster({ own: true });
  const values = {
    pinning: ['configmaps'],
    metrics: { byNamespace: true },
    webhook: { timeoutSeconds: 30 },
  };
  beforeAll(() => serveAsChart(cluster, values, '--lease-duration=15s'));

  /** `team(line)` runs a command with the team's rights. */
  async function open(...objects) {
    const scene = await cluster.runningScene();
    await scene.deploy(config('one'), ...objects);
    const kubeconfig = `--kubeconfig=${await teamKubeconfig(scene)}`;
    const file = (...items) =>
      cluster.plane.write(
        `${scene.namespace}.json`,
        JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
      );
    return { scene, file, team: (line) => scene.run(line, kubeconfig) };
  }

  test.concurrent('why tells the truth of a pin, and of each setting and its origin', async () => {
    const { scene, team } = await open(pinned('Deployment', 'api'));
    await scene.patchNamespace({ annotations: { [WINDOW]: CLOSED } });
    const [own, administrators] = [await team('why deploy/api'), await scene.run('why deploy/api')];
    expect(own).toMatchObject({ code: 0, stderr: '', stdout: administrators.stdout });
    expect(own.stdout).not.toContain('no effect');
    expect(JSON.parse((await team('why deploy/api -ojson')).stdout).policy).toMatchObject({
      pin: { value: true, from: 'Deployment/api' },
      window: { value: CLOSED, from: `Namespace/${scene.namespace}` },
    });
  });

  test.concurrent('whoever may only read is told that the settings are unknown', async () => {
    const { scene } = await open(pinned('Deployment', 'api'));
    const rules = [{ apiGroups: ['apps'], resources: ['*'], verbs: ['get', 'list'] }];
    const as = `--kubeconfig=${await kubeconfigWith(scene, 'reader', rules)}`;
    const { stdout } = await scene.run('why deploy/api', as);
    expect(stdout).toMatch(/Settings: +unknown/);
    expect(stdout).not.toContain(`${PIN} has no effect`);
  });

  test.concurrent('plan gives what it gives an administrator', async () => {
    const free = reader('c', { annotations: { [HOLD]: 'false' } });
    const { scene, team, file } = await open(reader('a'), reader('b'), free);
    await scene.patchNamespace({ annotations: { [HOLD]: 'true' } });
    const line = `plan -ojson -f ${file(config('two'))}`;
    const own = await team(line);
    expect(own).toMatchObject({ code: 0, stderr: '', stdout: (await scene.run(line)).stdout });
    expect(
      JSON.parse(own.stdout)
        .items.map(({ effect }) => effect)
        .sort(),
    ).toEqual(['roll', 'wait', 'wait']);
  });

  test.concurrent('doctor makes the checks that it may, and version knows the server', async () => {
    const { team } = await open(pinned('Deployment', 'api'));
    const { code, stdout, stderr } = await team('doctor -ojson');
    const checks = JSON.parse(stdout).items.map(({ check, status }) => [check, status]);
    expect([code, stderr]).toEqual([0, '']);
    expect(Object.fromEntries(checks)).toMatchObject({
      registration: 'unknown',
      key: 'unknown',
      admission: 'ok',
      pinning: 'unknown',
      annotations: 'ok',
    });
    expect(await team('version')).toMatchObject({
      code: 0,
      stderr: '',
      stdout: (await cluster.confighash(['version'])).stdout,
    });
  });

  test.concurrent('every command works, and none remarks on the Lease or the key', async () => {
    const { scene, team, file } = await open(pinned('Deployment', 'api'));
    await scene.put(config('two'));
    for (const line of [
      'wait configmap/app',
      'status',
      'why configmap/app',
      'history deploy/api --diff',
      `diff -f ${file(config('two'))}`,
      'rollback configmap/app',
      'release deploy/api',
    ]) {
      const { code, stderr } = await team(line);
      expect({ line, code, remark: /Lease|key|cannot/.exec(stderr)?.input }).toEqual({
        line,
        code: 0,
      });
    }
  });

  test.concurrent(
    "a namespace's hold that can't be read holds, and an Event says why",
    async () => {
      const web = reader('web');
      const { scene, team } = await open(web);
      await scene.patchNamespace({ annotations: { [HOLD]: 'yes' } });
      await scene.put(config('two'));
      expect(await scene.event(web, 'RollDeferred')).toMatchObject({
        type: 'Warning',
        message: expect.stringContaining(`${HOLD} on Namespace/${scene.namespace} is neither`),
      });
      expect(await scene.rolls([web])).toEqual([0]);
      await scene.patchNamespace({ annotations: { [HOLD]: 'no' } });
      await scene.until('two');
      expect((await team('why deploy/web')).stdout).toContain(`${HOLD}: "no"`);
    },
  );

  test.concurrent(
    'a misspelt or misplaced annotation gets a warning, from doctor too',
    async () => {
      const { scene, team } = await open();
      const web = reader('web', {
        annotations: { 'confighash.dev/windw': CLOSED },
        templateAnnotations: { 'confighash.dev/extra-sources': 'secret/db' },
      });
      const { stderr } = await scene.kubectl(['apply', '-f-'], web);
      for (const text of [stderr, (await team('doctor')).stdout]) {
        expect(text).toContain(`the nearest is ${WINDOW}`);
        expect(text).toContain('no effect on the pod template; put it on the Deployment itself');
      }
    },
  );

  test.concurrent('a metric names a namespace while it is in trouble, and only then', async () => {
    const troubles = async ({ namespace }) =>
      [...(await cluster.replica.metrics()).matchAll(/namespace="(.*?)",trouble="(.*?)"/g)]
        .flatMap(([, name, trouble]) => (name === namespace ? trouble : []))
        .join();
    const { scene: failing } = await open(reader('web', { spec: { progressDeadlineSeconds: 10 } }));
    const { scene: guardedScene } = await open(guarded('Deployment', 'web'));
    const { scene: waiting } = await open(reader('web', { annotations: { [WINDOW]: CLOSED } }));
    const scenes = [failing, guardedScene, waiting];
    const all = async () => (await Promise.all(scenes.map(troubles))).join(' | ');
    for (const scene of scenes) await scene.put(config('bad'));
    await waitFor('trouble', async () => (await all()) === 'failed | rolled-back | ', 60_000);
    for (const scene of scenes) await scene.put(config('two'));
    await waitFor('no trouble', async () => (await all()) === ' |  | ', 60_000);
  });

  test.concurrent("plan works with its guide's Role, and says what it left out", async () => {
    const web = workload('Deployment', 'web', reading('configmap/app', 'secret/db'));
    const { scene, file } = await open(secret('db', { p: '1' }), web);
    const [{ rules }] = yamlIn('guides/gate-a-pull-request', 'name: confighash-plan');
    const as = `--kubeconfig=${await kubeconfigWith(scene, 'plan', rules)}`;
    const plan = (who, ...items) => scene.run(`plan -f ${file(...items)}`, who);

    const whole = await plan(as, config('two'), web);
    expect(whole).toMatchObject({ code: 0, stdout: expect.stringMatching(/web +roll/) });
    expect(whole.stdout).not.toContain('partial');
    expect(await plan(as, config('two'), secret('db', { p: '2' }), web)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/web +roll .*This plan is partial/s),
      stderr: expect.stringContaining('the plan leaves out any change to secret/db'),
    });

    const fewer = [{ ...rules[0], resources: ['deployments'] }, rules[2]];
    const narrow = `--kubeconfig=${await kubeconfigWith(scene, 'narrow', fewer)}`;
    expect(await plan(narrow, config('two'))).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/web +roll .*This plan is partial/s),
      stderr: expect.stringContaining('the plan leaves out the daemonsets'),
    });
  });

  test.concurrent('wait works with its Role as written, which reads no other Secret', async () => {
    const scene = await cluster.runningScene({ name: 'shop' });
    const [web, worker] = ['web', 'worker'].map((name) =>
      workload('Deployment', name, reading('secret/credentials')),
    );
    await scene.deploy(secret('credentials', { value: 'one' }), secret('other', {}), web, worker);
    await scene.deploy(config('one'), reader('api'));
    const as = `--kubeconfig=${await kubeconfigWith(scene, 'wait', WAIT_ROLE.rules)}`;
    await scene.put(secret('credentials', { value: 'two' }));
    const { code, stderr } = await scene.run('wait secret/credentials', as);
    expect([code, /Lease|cannot/.exec(stderr)?.input]).toEqual([0, undefined]);
    expect([await scene.values('web'), await scene.values('worker')]).toEqual(['two', 'two']);
    await expect(scene.kubectl(['get', 'secret/other', as])).rejects.toThrow(/forbidden/);
    await expect(scene.kubectl(['label', 'deploy/api', 'a=b', as])).rejects.toThrow(/forbidden/);
  });
});
