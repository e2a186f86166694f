import { beforeAll, describe, expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { Replica } from '../../dev/cluster/replica.js';
import { HOLD, STAMP } from '../../src/base/names.js';
import { SPECS } from '../../src/policy/spec.js';
import { serveAsChart } from '../support/chart.js';
import { QUICK, useCluster } from '../support/cluster.js';
import { configPolicy, only, policiesOf } from '../support/config-policies.js';
import { needs } from '../support/needs.js';
import { configMap, reading, recordOf, stampOf, workload } from '../support/objects.js';
import { config } from '../support/pinned.js';
import { teamKubeconfig } from '../support/pipeline.js';
import { canaryOf, withImage } from '../support/proven.js';
import { postToWebhook, reviewOf } from '../support/reviews.js';
import { yamlIn } from '../support/snippets.js';

const reader = (name, options = {}) =>
  workload('Deployment', name, { ...reading('configmap/app'), ...options });
const web = reader('web');

needs('control-plane', 'helm3')('policies', () => {
  const cluster = useCluster({ own: true, moreControllers: ['clusterrole-aggregation'] });
  const values = { policies: true, pinning: ['configmaps'], webhook: { timeoutSeconds: 30 } };
  const serve = () => serveAsChart(cluster, values, '--lease-duration=15s');
  beforeAll(serve);

  async function open(...objects) {
    const scene = await cluster.runningScene();
    await scene.deploy(config('one'), ...objects);
    return { scene, own: policiesOf(scene), shared: policiesOf({ plane: cluster.plane }) };
  }

  describe('as kubectl shows them', () => {
    test.each([
      [{ hold: 'yes' }, 'spec.hold'],
      [{ window: 'at night' }, 'spec.window'],
      [{ minInterval: '5 minutes' }, 'spec.minInterval'],
      [{ onFailure: 'undo' }, 'spec.onFailure'],
      [{ maxConcurrentRollouts: -1 }, 'spec.maxConcurrentRollouts'],
      [{ ignoreSources: ['app'] }, 'spec.ignoreSources'],
      [{ notify: { secretName: 'other/chat' } }, 'spec.notify.secretName'],
      [{ selector: { matchExpressions: [{ key: 'a', operator: 'In' }] } }, 'need values'],
      [{ enforce: true }, 'unknown field'],
    ])('the API server refuses %j', async (spec, cause) => {
      const input = JSON.stringify(configPolicy('bad', spec));
      await expect(cluster.plane.kubectl(['create', '-f-'], { input })).rejects.toThrow(cause);
    });

    test.each(Object.keys(SPECS))('explain describes each field of a %s', async (kind) => {
      const { stdout } = await waitFor('the schema', () =>
        cluster.plane.kubectl(['explain', `${kind}.spec`]),
      );
      for (const field of Object.keys(SPECS[kind].entries))
        expect(stdout).toMatch(new RegExp(`^  ${field}\\t<`, 'm'));
      expect(stdout).not.toContain('<no description>');
    });

    test("get shows whether the manual's example is ready, and status what a schema can't check", async () => {
      const { scene, own } = await open();
      const [{ spec }] = yamlIn('reference/policies', 'kind: ConfigPolicy');
      await own.put('api', spec);
      expect(await own.until('api', 'Accepted')).toMatchObject({ status: 'True' });
      expect((await scene.kubectl(['get', 'configpolicies'])).stdout).toMatch(
        /READY +REASON +HOLD +WINDOW.*\napi +True +Accepted +0 2 \* \* 1-5 Europe\/Berlin 2h +2/,
      );
      await own.put('api', { window: '0 2 * * * Mars/Olympus 1h' });
      expect(await own.until('api', 'InvalidWindow')).toMatchObject({ status: 'False' });
      expect((await scene.run('doctor')).stdout).toMatch(/policies +warning .*spec.window/);
      await scene.enable(false);
      await own.until('api', 'NamespaceNotEnabled');
    });

    test('the roles admin and edit can write a ConfigPolicy, and view can read it', async () => {
      const { scene } = await open();
      const may = async (role, verb, resource) => {
        const args = ['auth', 'can-i', verb, resource, `--as=${role}-user`];
        return scene.kubectl(args).then(
          () => true,
          () => false,
        );
      };
      const rights = {};
      for (const role of ['admin', 'edit', 'view']) {
        const binding = [role, `--clusterrole=${role}`, `--user=${role}-user`];
        await scene.kubectl(['create', 'rolebinding', ...binding]);
        await waitFor('the role', () => may(role, 'list', 'configpolicies'));
        rights[role] = [
          await may(role, 'create', 'configpolicies'),
          await may(role, 'list', 'clusterconfigpolicies'),
        ];
      }
      expect(rights).toEqual({ admin: [true, false], edit: [true, false], view: [false, false] });
    });
  });

  test('a policy that was stored just before a change governs it, and restarts nothing itself', async () => {
    const { scene, own } = await open(web);
    for (const [round, value] of ['two', 'three', 'four'].entries()) {
      await own.put('hold', { hold: true });
      await scene.put(config(value), web);
      expect(await scene.rolls([web])).toEqual([round]);
      await own.delete('hold');
      await scene.until(value);
    }
    expect((await scene.event(web, 'RollDeferred')).message).toContain('ConfigPolicy/hold holds');
    for (const spec of [{ pin: true }, { ignoreSources: ['*/*'] }, { maxConcurrentRollouts: 1 }]) {
      await own.put('any', { ...spec, selector: {} });
      await own.until('any', 'Accepted');
    }
    await own.delete('any');
    await scene.settled();
    expect(await scene.rolls([web])).toEqual([3]);
  });

  test('a replica that has only just started gives the same answer', async () => {
    const { scene, own } = await open();
    await own.put('quiet', { ignoreSources: ['configmap/ca-*'] });
    await scene.put(configMap('ca-bundle', { pem: '1' }));
    const app = workload('Deployment', 'app', reading('configmap/app', 'configmap/ca-bundle'));
    const second = await Replica.start(cluster.plane, { args: [...QUICK, '--policies'] });
    const ask = async (replica) => {
      const { body } = await postToWebhook(cluster.plane, replica, reviewOf(app, scene.namespace));
      return /"(h[0-9a-f]{23})"/.exec(atob(body.response.patch))[1];
    };
    const stamp = await ask(second);
    await second.daemon.stop();
    await scene.put(configMap('ca-bundle', { pem: '2' }));
    expect(await ask(cluster.replica)).toBe(stamp);
    await own.delete('quiet');
    await waitFor(`another ${STAMP}`, async () => (await ask(cluster.replica)) !== stamp);
  });

  test('a deploy lists no policy, and a roll for config does', async () => {
    const { scene, own } = await open(web);
    await own.put('slow', { minInterval: '0' });
    await own.until('slow', 'Accepted');
    const lists = () =>
      cluster
        .requests()
        .filter(({ verb, objectRef }) => verb === 'list' && /policies$/.test(objectRef?.resource))
        .length;
    await scene.settled();
    const before = lists();
    for (const image of ['app:2', 'app:3']) await scene.put(withImage(web, image));
    expect(lists()).toBe(before);
    await scene.put(config('two'));
    await scene.event(web, 'ConfigChanged');
    expect(lists()).toBeGreaterThan(before);
  });

  test("a team sees an enforced freeze that it may not read, and no other team's name", async () => {
    const app = reader('web', { annotations: { [HOLD]: 'false' } });
    const { scene, shared } = await open(app);
    const values = [scene.namespace, 'secret-project'];
    const matchExpressions = [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }];
    await shared.put('freeze', {
      enforce: true,
      hold: true,
      namespaceSelector: { matchExpressions },
    });
    await scene.put(config('two'));
    await scene.event(app, 'RollDeferred');
    const as = `--kubeconfig=${await teamKubeconfig(scene)}`;
    expect(JSON.parse((await scene.run('why deploy/web -ojson', as)).stdout)).toMatchObject({
      state: 'waiting',
      policy: { hold: { value: true, from: 'ClusterConfigPolicy/freeze' } },
    });
    const question = ['--dry-run=server', '--field-manager=confighash:context@1', '-ojson'];
    const { stdout } = await scene.kubectl(['patch', 'deploy/web', '-p{}', as, ...question]);
    expect(stdout).toContain('enforce');
    expect(stdout).not.toContain('secret-project');

    await scene.run('release deploy/web', as);
    expect(await scene.rolls([app])).toEqual([0]);
    await shared.delete('freeze');
    await scene.until('two');
  });

  test('a policy alone gives running workloads waves, pins and a rollback', async () => {
    const apps = ['a', 'b', 'c'].map((name) => reader(name));
    const { scene, own } = await open(...apps);
    await own.put('safe', { pin: true, onFailure: 'rollback', maxConcurrentRollouts: 1 });
    await waitFor('the baselines', async () => (await scene.snapshots()).length === 3);
    await scene.put(config('bad'));
    const { canary } = await canaryOf(scene, apps, 'bad');
    await scene.event(canary, 'RolledBack');
    await scene.until('one one one');
    await serve();
    await scene.put(config('two'));
    await scene.until('two two two');
    expect(scene.appsThatRead('bad')).toEqual([canary.metadata.name]);
  });

  test('plan counts the policies in its input, for a team too', async () => {
    const api = reader('api', { metadata: { labels: { tier: 'api' } } });
    const { scene, own } = await open(api, web);
    const as = `--kubeconfig=${await teamKubeconfig(scene)}`;
    async function effects(items, ...flags) {
      const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
      const file = cluster.plane.write('plan.json', list);
      const { stdout, stderr } = await scene.run(`plan -ojson -f ${file}`, ...flags);
      if (!stdout) throw new Error(stderr);
      return JSON.parse(stdout)
        .items.map(({ name, effect }) => `${name} ${effect}`)
        .sort();
    }
    const hold = { selector: { matchLabels: { tier: 'api' } }, hold: true };
    for (const who of [[], [as]]) {
      const items = [configPolicy('p', hold), config('two')];
      expect(await effects(items, ...who)).toEqual(['api wait', 'web roll']);
      const ignoring = [configPolicy('p', { ignoreSources: ['configmap/app'] }), config('two')];
      expect(await effects(ignoring, ...who)).toEqual([]);
    }
    const freeze = configPolicy('f', { ...only(scene), hold: true }, 'ClusterConfigPolicy');
    expect(await effects([freeze, config('two')])).toEqual(['api wait', 'web wait']);

    await own.put('p', hold);
    await scene.put(config('two'));
    await scene.event(api, 'RollDeferred');
    for (const who of [[], [as]])
      expect(await effects([configPolicy('p', { hold: false })], ...who)).toEqual(['api roll']);
  });

  test('without the right to list them, a roll waits and a deploy goes through', async () => {
    const apps = [web, reader('api')];
    const { scene } = await open(...apps);
    const { plane } = cluster;
    const role = JSON.parse(
      (await plane.kubectl(['get', 'clusterrole', 'confighash-system', '-ojson'])).stdout,
    );
    const setRules = (rules) =>
      plane.kubectl(['patch', 'clusterrole', role.metadata.name, '-p', JSON.stringify({ rules })]);
    await setRules(role.rules.filter(({ apiGroups }) => apiGroups[0] !== 'confighash.dev'));
    const as = '--as=system:serviceaccount:confighash-system:confighash-system';
    await waitFor('the right to go', () =>
      scene.kubectl(['get', 'configpolicies', as]).then(
        () => false,
        () => true,
      ),
    );
    await scene.put(config('two'));
    await scene.event(web, 'PoliciesUnreadable');
    expect(await cluster.replica.metric('confighash_policy_errors_total')).toBeGreaterThan(0);
    const before = stampOf(await scene.get(apps[1]));
    expect(stampOf(await scene.put(withImage(apps[1], 'app:2')))).not.toBe(before);
    expect(recordOf(await scene.get(web)).waiting.reason).toBe('policy');

    await setRules(role.rules);
    await scene.until('two two');
    expect(await scene.rolls(apps)).toEqual([1, 1]);
  });

  test('without their CRDs there are none, and those that come later count', async () => {
    const { scene, own } = await open(web);
    await own.put('hold', { hold: true });
    await scene.put(config('two'));
    await scene.event(web, 'RollDeferred');
    await cluster.plane.kubectl(['delete', '--ignore-not-found', '-k', 'deploy/crds']);
    await scene.until('two');
    await cluster.restart(['--policies', '--pinning=configmaps']);
    await scene.put(config('three'));
    await scene.until('three');
    expect((await scene.run('doctor')).stdout).toContain('no CRD for the ConfigPolicy');

    await cluster.plane.kubectl(['apply', '--server-side', '-k', 'deploy/crds']);
    await waitFor('the CRD', () => own.put('hold', { hold: true }));
    await scene.put(config('four'));
    await waitFor('the hold', async () => recordOf(await scene.get(web)).waiting);
    await own.delete('hold');
    await scene.until('four');
  });
});
