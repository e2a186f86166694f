// What the guides for Flux and Argo CD advise. The two are played here; test/interop runs the real ones.
import { isDeepStrictEqual } from 'node:util';
import { beforeAll, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { mustRun, waitFor } from '../../dev/cluster/process.js';
import { ENABLED, HOLD } from '../../src/base/names.js';
import { namespacePath } from '../../src/kube/client/paths.js';
import { useCluster } from '../support/cluster.js';
import { HOOK, sceneWithHooks } from '../support/hook.js';
import { needs, withPolicies } from '../support/needs.js';
import { KINDS } from '../support/objects.js';
import { config } from '../support/pinned.js';
import { emptyScene, guarded, healthy, serveProtected, withImage } from '../support/proven.js';
import { snippetIn, yamlIn } from '../support/snippets.js';

const FLUX = 'kustomize-controller';

/**
 * One sync by Flux. In each stage it first makes a dry run of every object. It takes over the fields
 * of managers named `kubectl…`, and then applies only the objects for which either changed something.
 */
async function syncAsFlux(scene, ...stages) {
  const { client } = scene.plane;
  const pathOf = (object) =>
    object.kind === 'Namespace' ? namespacePath(scene.namespace) : scene.path(object);
  const apply = (object, dryRun?) => {
    const labels = { ...object.metadata.labels, 'kustomize.toolkit.fluxcd.io/name': 'app' };
    return client.request('PATCH', pathOf(object), {
      query: { fieldManager: FLUX, force: true, dryRun },
      contentType: 'application/apply-patch+yaml',
      body: { ...object, metadata: { ...object.metadata, labels } },
    });
  };
  const content = ({ metadata: { labels, annotations }, spec, data }) => [
    ...[labels, annotations],
    ...[spec, data],
  ];
  async function needsApply(object) {
    const [live, wanted] = [await client.get(pathOf(object)), await apply(object, 'All')];
    const isKubectl = ({ manager }) => manager.startsWith('kubectl');
    if (!live?.metadata.managedFields?.some(isKubectl))
      return !live || !isDeepStrictEqual(content(live), content(wanted));
    // Flux merges those fields into its own entry. Only kubectl's labels and annotations matter here.
    const own = live.metadata.managedFields.find(({ manager }) => manager === FLUX);
    for (const { fieldsV1 } of live.metadata.managedFields.filter(isKubectl))
      for (const [field, keys] of Object.entries(fieldsV1['f:metadata']))
        Object.assign((own.fieldsV1['f:metadata'][field] ??= {}), keys);
    const value = live.metadata.managedFields.filter((each) => !isKubectl(each));
    await client.request('PATCH', pathOf(object), {
      query: { fieldManager: FLUX },
      contentType: 'application/json-patch+json',
      body: [{ op: 'replace', path: '/metadata/managedFields', value }],
    });
    return true;
  }
  for (const objects of stages) {
    const changed = await Promise.all(objects.map(needsApply));
    for (const object of objects.filter((_, index) => changed[index])) await apply(object);
  }
}

const asLua = (value) =>
  typeof value === 'object' && value !== null
    ? `{${Object.entries(value).map(([key, each]) => `[${Array.isArray(value) ? Number(key) + 1 : asLua(key)}]=${asLua(each)}`)}}`
    : value === null
      ? 'nil'
      : JSON.stringify(value);

/** The health that the guide's script for Argo CD gives an object. */
async function argoHealth(object) {
  const [{ data }] = yamlIn('guides/argo-cd', 'resource.customizations');
  const script = data[`resource.customizations.health.apps_${object.kind}`];
  const input = `obj = ${asLua(object)}\nio.write((function() ${script} end)().status)`;
  return (await mustRun(toolBinary('lua'), ['-'], { input })).stdout;
}

/** Has the API server evaluate the guide's CEL for Flux, and warn with the name of each that is true. */
async function addFluxHealthPolicy(plane) {
  const [{ spec }] = yamlIn('guides/flux', 'healthCheckExprs');
  const bind = (inner, name) => `[object.${name}].all(${name}, ${inner})`;
  const validations = ['inProgress', 'failed', 'current'].map((name) => ({
    expression: `!${['kind', 'metadata', 'spec', 'status'].reduce(bind, spec.healthCheckExprs[0][name])}`,
    message: `health=${name}`,
  }));
  const rule = { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['UPDATE'] };
  const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'health' } };
  const matchConditions = [
    { name: 'asked', expression: "request.?options.?fieldManager.orValue('') == 'health'" },
  ];
  const matchConstraints = { resourceRules: [{ ...rule, resources: ['*/status'] }] };
  const items = [
    {
      ...common,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints, matchConditions, validations },
    },
    {
      ...common,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: 'health', validationActions: ['Warn'] },
    },
  ];
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  await plane.kubectl(['create', '-f-'], { input });
}

/** As in Flux, the first expression that is true decides, and with none it is in progress. */
async function fluxHealth(scene, { kind, metadata }) {
  const flags = ['--subresource=status', '--dry-run=server', '--field-manager=health', '-p={}'];
  const { stderr } = await scene.kubectl(['patch', kind, metadata.name, ...flags]);
  if (/resulted in error|compilation/.test(stderr)) throw new Error(stderr);
  return /health=(\w+)/.exec(stderr)?.[1] ?? 'inProgress';
}

needs(
  'control-plane',
  'helm3',
  'lua',
)('GitOps', () => {
  const cluster = useCluster({ own: true, moreControllers: ['job'] });
  const web = guarded('Deployment', 'web');
  beforeAll(() => serveProtected(cluster));

  const namespaceOf = ({ namespace }, labels?) => ({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: namespace, labels },
  });

  async function underFlux() {
    const scene = await emptyScene(cluster);
    await syncAsFlux(scene, [config('one')], [web]);
    expect(await scene.run('wait deploy/web')).toMatchObject({ code: 0 });
    return scene;
  }

  test.concurrent('doctor knows that Flux removes a label, and its fix stays', async () => {
    const scene = await emptyScene(cluster, { enabled: false });
    const sync = (labels?) => syncAsFlux(scene, [namespaceOf(scene, labels)]);
    const problems = async () =>
      (await scene.json('doctor')).items.filter(
        ({ check, message, fix }) =>
          check === 'namespaces' && fix && message.split(/[ ,]/).includes(scene.namespace),
      );
    await sync();
    await scene.kubectl(['label', 'namespace', scene.namespace, `${ENABLED}=true`]);
    await scene.settled();
    await scene.deploy(config('one'), web);
    expect(await problems()).toMatchObject([{ status: 'warning', fix: 'set it in Git' }]);

    await sync();
    const [{ message, fix }] = await problems();
    expect(message).toContain('was enabled and no longer is');
    await scene.kubectl(fix.split('run: kubectl ')[1].split(' '));
    await sync();
    expect(await problems()).toEqual([]);
  });

  test.concurrent("a hold that Flux will remove is warned of, and the guide's stays", async () => {
    const scene = await underFlux();
    const hold = async () => (await scene.get(web)).metadata.annotations[HOLD];
    const { stderr } = await scene.kubectl(['annotate', 'deploy/web', `${HOLD}=true`]);
    expect(stderr).toContain(`Flux will remove ${HOLD}; set it in Git`);
    expect((await scene.run('why deploy/web')).stdout).toContain(`Flux will remove ${HOLD}`);
    await syncAsFlux(scene, [web]);
    expect(await hold()).toBeUndefined();

    const command = snippetIn('guides/flux', 'annotate').trim().replace('kubectl -n shop ', '');
    expect((await scene.kubectl(command.split(' '))).stderr).toBe('');
    await syncAsFlux(scene, [web]);
    expect(await hold()).toBe('true');
  });

  test.concurrent(
    'the hook passes once pods have the change, and fails for a bad one',
    async () => {
      const scene = await sceneWithHooks(cluster);
      const job = HOOK.at(-1);
      await scene.deploy(config('one'), web);
      await scene.kubectl(['apply', '-f-'], ...HOOK.slice(0, -1));
      async function sync(value) {
        const hook = { ...job, metadata: { name: `wait-${value}` } };
        await scene.put(config(value), hook);
        const end = async () =>
          (await scene.get(hook)).status.conditions.find(({ type }) =>
            /^(Complete|Failed)$/.test(type),
          );
        return (await waitFor('the hook', end, 120_000)).type;
      }
      expect([await sync('two'), await scene.values('web')]).toEqual(['Complete', 'two two']);
      expect(await sync('bad')).toBe('Failed');
      await scene.event(web, 'RolledBack');
    },
  );

  withPolicies(
    'both health checks tell healthy, rolling and refusing workloads apart',
    async () => {
      await addFluxHealthPolicy(cluster.plane);
      const follow = async (kind) => {
        const app = guarded(kind, 'web');
        const scene = await healthy(cluster, [app]);
        const shows = (wanted) =>
          waitFor(`${kind} to be ${wanted}`, async () => {
            const found = `${await argoHealth(await scene.get(app))} ${await fluxHealth(scene, app)}`;
            if (found !== wanted) throw new Error(`it is ${found}`);
            return true;
          });
        await shows('Healthy current');
        await scene.put(config('bad'));
        await scene.event(app, 'RolledBack');
        await scene.until('one one');
        await shows('Degraded failed');
        await scene.put(config('hang'));
        return shows('Progressing inProgress');
      };
      expect(await Promise.all(KINDS.map(follow))).toEqual([true, true, true]);
    },
  );

  test('with config in a stage of its own, a sync starts the roll, and only one', async () => {
    await serveProtected(cluster, { settle: '10m' });
    const scene = await underFlux();
    await syncAsFlux(scene, [config('two'), web]);
    expect(await scene.rolls([web])).toEqual([0]);
    await syncAsFlux(scene, [config('three')], [web]);
    expect(await scene.rolls([web])).toEqual([1]);
    await syncAsFlux(scene, [config('four')], [withImage(web, 'app:2')]);
    expect(await scene.rolls([web])).toEqual([2]);
  });
});
