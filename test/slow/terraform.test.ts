// The real OpenTofu and its Kubernetes provider, with what docs/guides/terraform.md says to paste.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { waitFor } from '../../dev/cluster/process.js';
import { ENABLED, PIN, RECORD } from '../../src/base/names.js';
import { namespacePath } from '../../src/kube/client/paths.js';
import { serveAsChart } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, recordOf, stampOf, workload } from '../support/objects.js';
import { config } from '../support/pinned.js';
import { snippetIn } from '../support/snippets.js';

const GUIDE = 'guides/terraform';
const VALUES = { pinning: ['configmaps'], settle: '4s', webhook: { timeoutSeconds: 30 } };

needs(
  'control-plane',
  'helm3',
  'opentofu',
)('beside OpenTofu', () => {
  const cluster = useCluster();
  beforeAll(() => serveAsChart(cluster, VALUES, '--lease-duration=15s'));
  const web = (options?) =>
    workload('Deployment', 'web', { ...reading('configmap/app'), ...options });

  /** A namespace, and a module for it. `apply` and `plan` take its resources. */
  async function open() {
    const { plane } = cluster;
    const scene = await cluster.runningScene();
    const cwd = mkdtempSync(join(plane.folder, 'module-'));
    const mirror = join(dirname(toolBinary('opentofu')), '..', 'plugins');
    const settings = `provider_installation {\n filesystem_mirror { path = "${mirror}" }\n}`;
    const env = { TF_CLI_CONFIG_FILE: plane.write('tofurc', settings) };
    const tofu = (resources, ...args) => {
      const header = `
        terraform {
          required_providers {
            kubernetes = { source = "registry.terraform.io/hashicorp/kubernetes" }
          }
        }
        provider "kubernetes" { config_path = "${plane.kubeconfig}" }`;
      writeFileSync(join(cwd, 'main.tf'), [header, ...resources].join('\n'));
      return plane.run(toolBinary('opentofu'), [...args, '-no-color'], { cwd, env });
    };
    expect(await tofu([], 'init')).toMatchObject({ code: 0 });
    const namespace = `namespace = "${scene.namespace}"`;
    return Object.assign(scene, {
      tofu,
      configMap: (value) => `
        resource "kubernetes_config_map_v1" "app" {
          metadata {
            name = "app"
            ${namespace}
          }
          data = { value = "${value}" }
        }`,
      manifest: (object, more = '') => `
        resource "kubernetes_manifest" "web" {
          manifest = ${JSON.stringify({ ...object, metadata: { ...object.metadata, namespace: scene.namespace } })}
          depends_on = [kubernetes_config_map_v1.app]
          ${more}
        }`,
      deployment: (image, more = '', annotations = '{}') => `
        resource "kubernetes_deployment_v1" "web" {
          metadata {
            name = "web"
            ${namespace}
            annotations = ${annotations}
          }
          spec {
            selector { match_labels = { app = "web" } }
            template {
              metadata { labels = { app = "web" } }
              spec {
                container {
                  name = "app"
                  image = "${image}"
                  env_from {
                    config_map_ref { name = kubernetes_config_map_v1.app.metadata[0].name }
                  }
                }
              }
            }
          }
          ${more}
        }`,
      /** Applies them, and returns once `wait` passes. */
      async apply(...resources) {
        expect(await tofu(resources, 'apply', '-auto-approve')).toMatchObject({
          code: 0,
          stderr: '',
        });
        expect(await scene.run('wait configmap/app --timeout=60s')).toMatchObject({ code: 0 });
      },
      hasDiff: async (...resources) =>
        (await tofu(resources, 'plan', '-detailed-exitcode')).code !== 0,
    });
  }

  test.concurrent.each([
    ['no pod annotation', undefined, ''],
    ['a pod annotation', { team: 'shop' }, snippetIn(GUIDE, 'computed_fields')],
  ])(
    'kubernetes_manifest with %s applies, and each change rolls once',
    async (_title, templateAnnotations, more) => {
      const scene = await open();
      const module = (value, image) => [
        scene.configMap(value),
        scene.manifest(web({ image, templateAnnotations }), more),
      ];
      const steps = [
        ['one', 'app:1'],
        ['one', 'app:2'],
        ['two', 'app:2'],
        ['three', 'app:3'],
      ];
      for (const [index, step] of steps.entries()) {
        await scene.apply(...module(...step));
        expect([
          await scene.values('web', ['value', 'image']),
          await scene.revisions([web()]),
        ]).toEqual([step.join('+'), [index + 1]]);
      }
      expect(await scene.hasDiff(...module('three', 'app:3'))).toBe(false);
      const { items } = await scene.json('history deploy/web');
      expect(items.map(({ cause }) => cause)).toEqual(['created', 'template', 'config', 'both']);
    },
  );

  test.concurrent(
    'kubernetes_deployment_v1 has no diff with ignore_changes, and one without',
    async () => {
      const scene = await open();
      const module = (value, image, more = snippetIn(GUIDE, 'ignore_changes')) => [
        scene.configMap(value),
        scene.deployment(image, more),
      ];
      await scene.apply(...module('one', 'app:1'));
      await scene.apply(...module('two', 'app:1'));
      expect(await scene.hasDiff(...module('two', 'app:1', ''))).toBe(true);
      expect(await scene.hasDiff(...module('two', 'app:1'))).toBe(false);
      await scene.apply(...module('three', 'app:2'));
      expect([await scene.values(), await scene.revisions([web()])]).toEqual(['three', [3]]);
    },
  );

  test.concurrent('a pinned kubernetes_deployment_v1 keeps its refusal, with no diff', async () => {
    const scene = await open();
    const more = snippetIn(GUIDE, 'ignore_changes').replace(
      /.*(sources|config-hash)"\],\n/g,
      (line, name) => line + line.replace(name, name === 'sources' ? 'refused' : 'pins'),
    );
    const module = (value) => [
      scene.configMap(value),
      scene.deployment('app:1', more, `{ "${PIN}" = "true" }`),
    ];
    await scene.apply(...module('one'));
    await scene.apply(...module('two'));
    expect(await scene.run('rollback deploy/web')).toMatchObject({ code: 0 });
    await scene.until('one');
    expect(await scene.hasDiff(...module('two'))).toBe(false);
  });

  test.concurrent(
    "kubernetes_namespace_v1 removes kubectl's label, and keeps the guide's",
    async () => {
      const scene = await open();
      const name = `${scene.namespace}-own`;
      const label = async (more) => {
        const resource = `resource "kubernetes_namespace_v1" "own" {\n metadata {\n name = "${name}"\n ${more}\n}\n}`;
        await scene.tofu([resource], 'apply', '-auto-approve');
        return (await cluster.plane.client.get(namespacePath(name))).metadata.labels[ENABLED];
      };
      await label('');
      await scene.kubectl(['label', 'namespace', name, `${ENABLED}=true`]);
      expect([await label(''), await label(snippetIn(GUIDE, 'labels = '))]).toEqual([
        undefined,
        'true',
      ]);
    },
  );

  const applyAs = (scene, manager, object) =>
    scene.kubectl(
      ['apply', '--server-side', `--field-manager=${manager}`, '-ojson', '-f-'],
      object,
    );

  test.concurrent(
    'config from just after an exact write is rolled, and from just before is not',
    async () => {
      const scene = await cluster.runningScene();
      const write = (body) =>
        cluster.plane.client.patch(scene.path(body), body, {
          type: 'apply',
          query: { fieldManager: 'Terraform' },
        });
      await scene.put(config('one'));
      expect((await write(web())).metadata.annotations).toBeUndefined();
      await waitFor('the record', async () => recordOf(await scene.get(web())));
      await scene.put(config('two'));
      await write(web({ image: 'app:2' }));
      expect(await scene.run('wait deploy/web')).toMatchObject({ code: 0 });
      expect(await scene.rolls([web()])).toEqual([1]);

      await write(web({ image: 'app:3' }));
      await scene.put(config('three'));
      expect(await scene.run('wait deploy/web')).toMatchObject({ code: 0 });
      expect(await scene.rolls([web()])).toEqual([3]);
    },
  );

  test.concurrent('a workload that pins is stamped, with a warning', async () => {
    const scene = await cluster.scene();
    await scene.put(config('one'));
    const { stderr } = await applyAs(scene, 'Terraform', web({ annotations: { [PIN]: 'true' } }));
    expect(stderr).toContain("pinning doesn't work with kubernetes_manifest");
    expect(stampOf(await scene.get(web()))).toBeDefined();
  });

  test('exactManagers names the managers, and may be empty', async () => {
    for (const exactManagers of [['mine'], []]) {
      await serveAsChart(cluster, { ...VALUES, exactManagers });
      for (const manager of ['Terraform', 'mine']) {
        const scene = await cluster.scene();
        await scene.put(config('one'));
        const { stdout } = await applyAs(scene, manager, web());
        expect([manager, stdout.includes(RECORD)]).toEqual([
          manager,
          !exactManagers.includes(manager),
        ]);
      }
    }
  });
});
