import { expect, test } from '@jest/globals';
import { HOLD, RELOAD_SOURCES } from '../../src/base/names.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { allOf, reading, secret, stampOf, workload } from '../support/objects.js';
import { config } from '../support/pinned.js';

needs('control-plane')('rolls that nobody wants', () => {
  const cluster = useCluster({ serve: [] });

  async function open(...objects) {
    const scene = await cluster.runningScene();
    await scene.put(config('one'), ...objects);
    const gate = async (line, ...items) => {
      const args = [...line.split(' '), '-f-', '-ojson', '-n', scene.namespace];
      const input = items.map((each) => JSON.stringify(each)).join('\n---\n');
      return JSON.parse((await cluster.confighash(args, { input })).stdout);
    };
    const findings = async (wanted) =>
      (await scene.json('doctor')).items.filter(({ check }) => check === wanted);
    return { scene, gate, findings };
  }

  test.concurrent(
    'doctor and plan name a reload sidecar, until its source is listed as reloaded',
    async () => {
      const volumeMounts = [{ name: 'config', mountPath: '/etc/app' }];
      const volumes = [{ name: 'config', configMap: { name: 'app' } }];
      const web = workload('Deployment', 'web', { volumes, volumeMounts });
      const image = 'registry.example:5000/prometheus-config-reloader:v0.85.0';
      web.spec.template.spec.containers.push({ name: 'reloader', image, volumeMounts });
      const { scene, gate, findings } = await open(
        web,
        workload('Deployment', 'plain', { volumes, volumeMounts }),
      );
      expect(await findings('sidecars')).toMatchObject([
        { status: 'warning', message: expect.stringContaining('web rolls for configmap/app') },
      ]);
      expect((await gate('plan', config('two'))).items.map(({ reason }) => reason)).toEqual([
        undefined,
        'a sidecar would reload this without a restart',
      ]);
      await scene.annotate(web, { [RELOAD_SOURCES]: 'configmap/app' });
      expect(await findings('sidecars')).toEqual([]);
      expect((await gate('plan', config('two'))).items).toMatchObject([{ name: 'plain' }]);
    },
  );

  test.concurrent('doctor names an optional source that the workload writes itself', async () => {
    const envFrom = [allOf('secret/own', true), allOf('secret/given', true)];
    const web = workload('Deployment', 'web', { envFrom, image: 'registry.example/gateway:1' });
    const { scene, findings } = await open(secret('given', { a: '1' }), web);
    await scene.kubectl(['create', '--field-manager=gateway', '-f-'], secret('own', { a: '1' }));
    expect(await findings('writers')).toMatchObject([
      { message: expect.stringContaining('for secret/own, which it seems to write itself') },
    ]);
  });

  test.concurrent(
    'plan names a key in which only a salted hash changes, and shows none of it',
    async () => {
      const auth = (salt, user = 'admin') =>
        secret('auth', { htpasswd: `${user}:$2a$10$${salt.repeat(53)}\n` });
      const { gate } = await open(auth('x'), workload('Deployment', 'web', reading('secret/auth')));
      const { notes } = await gate('plan', auth('y'));
      expect(notes).toEqual([
        expect.stringContaining('salted hash changes in secret/auth (htpasswd)'),
      ]);
      expect(notes[0]).not.toMatch(/xxx|yyy/);
      for (const other of [auth('x'), auth('y', 'root')])
        expect((await gate('plan', other)).notes).toEqual([]);
    },
  );

  // On the tests' Kubernetes the gates of these two are off, or the fields unknown.
  const GATED = {
    'an image volume': {
      volumes: [{ name: 'model', image: { reference: 'model:1' } }],
      volumeMounts: [{ name: 'model', mountPath: '/model' }],
    },
    hostnameOverride: { pod: { hostnameOverride: 'web' } },
  };
  const cases = Object.keys(GATED).flatMap((field) => [
    [field, 'false'],
    [field, 'true'],
  ]);
  const onDefaultVersion = process.env.CONFIGHASH_TEST_KUBERNETES ? test.skip : test.concurrent;

  onDefaultVersion.each(cases)(
    '%s that the server drops is no change (server-side: %s)',
    async (field, isServerSide) => {
      const { scene, gate } = await open();
      const { pod, ...options } = GATED[field];
      const web = (image?) => {
        const annotations = { [HOLD]: 'true' };
        const object = workload('Deployment', 'web', {
          ...reading('configmap/app'),
          ...options,
          annotations,
          image,
        });
        Object.assign(object.spec.template.spec, pod);
        return object;
      };
      const apply = async (object) => {
        await scene.kubectl(['apply', `--server-side=${isServerSide}`, '-f-'], object);
        return scene.get(object);
      };
      const stored = await apply(web());
      expect(JSON.stringify(stored.spec)).not.toMatch(/model|hostnameOverride/);
      expect((await gate('diff', web())).items).toMatchObject([{ state: 'synced' }]);
      expect((await gate('plan', web())).items).toEqual([]);

      await scene.put(config('two'));
      for (let i = 0; i < 2; i++) expect(stampOf(await apply(web()))).toBe(stampOf(stored));
      expect(stampOf(await apply(web('app:2')))).not.toBe(stampOf(stored));
    },
  );

  test.concurrent('undo is known under the other names that kubectl goes by', async () => {
    const web = workload('Deployment', 'web', reading('configmap/app'));
    const adopted = async () => {
      const scene = await cluster.scene({ enabled: false });
      await scene.put(config('one'), web);
      await scene.enable();
      await scene.settled();
      return scene;
    };
    const stamps = [];
    for (const program of ['kubectl.exe', 'oc', 'kubectl-1.34', 'operator']) {
      const scene = await adopted();
      const { template } = (await scene.get(web)).spec;
      await scene.kubectl(['set', 'image', 'deploy/web', 'app=app:2']);
      // An undo can reach a revision from before the adoption, which has no stamp.
      template.spec.containers[0].image = 'app:0';
      const patch = [{ op: 'replace', path: '/spec/template', value: template }];
      stamps.push(stampOf(await scene.patchAs(program, web, patch)) !== undefined);
    }
    expect(stamps).toEqual([false, false, false, true]);
  });
});
