import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { configStamp } from '../../src/index.js';
import { objectPath } from '../../src/kube/client/paths.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import {
  allOf,
  base64,
  configMap,
  eachKind,
  keyOf,
  reading,
  recordOf,
  secret,
  stampOf,
  workload,
} from '../support/objects.js';

needs('control-plane')('exactly once', () => {
  const cluster = useCluster({ serve: [] });

  test('a workload created after its config has one revision, already stamped', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('configmap/app', 'secret/db'));
    await scene.kubectl(
      ['apply', '-f-'],
      configMap('app', { a: '1' }),
      secret('db', { p: '1' }),
      ...apps,
    );
    await scene.settled();
    for (const app of apps) {
      const [created] = await scene.versions(app);
      expect(stampOf(created)).toMatch(/^[a-z0-9]{13,32}$/);
      expect(Object.keys(recordOf(created).sources)).toEqual(['configmap/app', 'secret/db']);
    }
    expect(await scene.revisions(apps)).toEqual([1, 1, 1]);
  });

  test('a roll leaves an Event that names the source and its keys, and no field owner', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('configmap/app', 'secret/db'));
    await scene.put(
      configMap('app', { a: '1' }),
      secret('db', { user: 'u', password: '1' }),
      ...apps,
    );
    await scene.settled();
    await scene.put(secret('db', { user: 'u', password: '2' }));
    for (const app of apps) {
      const { message } = await scene.event(app, 'ConfigChanged');
      expect(message).toBe('Pod template updated because secret/db (password) changed');
      const managers = (await scene.get(app)).metadata.managedFields.map((each) => each.manager);
      expect(managers).not.toContain('confighash');
    }
    expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
  });

  test('a required Secret that arrives late is no roll, and its rotation is one', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('secret/late'));
    const { stderr } = await scene.kubectl(['apply', '-f-'], ...apps);
    expect(stderr).toMatch(/Warning: confighash: secret\/late .*missing/);
    await scene.put(secret('late', { p: '1' }));
    await scene.settled();
    expect(await scene.revisions(apps)).toEqual([1, 1, 1]);
    await scene.put(secret('late', { p: '2' }));
    await scene.settled();
    expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
  });

  test('an optional Secret rolls once when it appears and once when it goes', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', { envFrom: [allOf('secret/extra', true)] });
    await scene.put(...apps, secret('extra', {}));
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([1, 1, 1]);
    await scene.delete(secret('extra', {}));
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([2, 2, 2]);
  });

  test('a required Secret that is deleted and re-created rolls only for other bytes', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('secret/db'));
    await scene.put(secret('db', { p: '1' }), ...apps);
    for (const [bytes, rolls] of [
      ['1', 0],
      ['2', 1],
    ]) {
      await scene.delete(secret('db', {}));
      await scene.settled();
      expect(await scene.rolls(apps)).toEqual([0, 0, 0]);
      await scene.put(secret('db', { p: bytes }));
      await scene.settled();
      expect(await scene.rolls(apps)).toEqual([rolls, rolls, rolls]);
    }
    expect((await scene.event(apps[0], 'SourceMissing')).type).toBe('Warning');
  });

  test('a change waits while another source is missing, and rolls when it is back', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('configmap/app', 'secret/db'));
    await scene.put(configMap('app', { a: '1' }), secret('db', { p: '1' }), ...apps);
    await scene.delete(secret('db', {}));
    await scene.put(configMap('app', { a: '2' }));
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([0, 0, 0]);
    await scene.put(secret('db', { p: '1' }));
    await scene.settled();
    expect(await scene.rolls(apps)).toEqual([1, 1, 1]);
  });

  test('a byte behind each form of reference is one roll', async () => {
    const scene = await cluster.scene();
    const mounted = (source, mount = {}) => ({
      volumes: [{ name: 'v', ...source }],
      volumeMounts: [{ name: 'v', mountPath: '/etc/v', ...mount }],
    });
    const items = [{ key: 'k', path: 'dir/file' }];
    const forms = {
      'config-key': { env: [keyOf('configmap/text', 'k')] },
      'secret-key': { env: [keyOf('secret/text', 'k')] },
      'config-env': reading('configmap/text'),
      'secret-env': reading('secret/text'),
      'config-volume': mounted({ configMap: { name: 'text' } }),
      'secret-volume': mounted({ secret: { secretName: 'text' } }),
      items: mounted({ configMap: { name: 'text', items } }, { subPath: 'dir' }),
      'sub-path': mounted({ secret: { secretName: 'text' } }, { subPath: 'k' }),
      'projected-config': mounted({ projected: { sources: [{ configMap: { name: 'text' } }] } }),
      'projected-secret': mounted({
        projected: { sources: [{ secret: { name: 'text', items } }] },
      }),
      binary: mounted({ configMap: { name: 'binary' } }),
      unmounted: { volumes: [{ name: 'v', configMap: { name: 'text' } }] },
      extra: { annotations: { 'confighash.dev/extra-sources': 'secret/text:k' } },
      proto: reading('configmap/proto'),
    };
    const apps = Object.entries(forms).flatMap(([name, options]) => eachKind(name, options));
    for (const [name, restartPolicy] of [['init'], ['sidecar', 'Always']]) {
      const init = { name, image: 'init', restartPolicy, ...reading('configmap/text') };
      for (const app of eachKind(name)) {
        app.spec.template.spec.initContainers = [init];
        apps.push(app);
      }
    }
    const sources = (byte) => [
      configMap('text', { k: String(byte) }),
      secret('text', { k: Buffer.from([0xf0 + byte]) }),
      { ...configMap('binary', {}), binaryData: { k: base64(Buffer.from([0xf0 + byte])) } },
      configMap('proto', { ['__proto__']: String(byte) }),
    ];
    await scene.put(...sources(8), ...apps);
    await scene.put(...sources(9));
    await waitFor('every roll', async () => (await scene.rolls(apps)).every(Boolean));
    await scene.settled();
    expect(await scene.revisions(apps)).toEqual(apps.map(() => 2));
  });

  test('the stamp reflects a large ConfigMap that was written just before', async () => {
    const scene = await cluster.scene();
    const { data } = await cluster.plane.client.get(
      objectPath('secret', OWN_NAMESPACE, 'confighash-key'),
    );
    const options = { key: Buffer.from(data.key, 'base64'), namespace: scene.namespace };
    const small = await scene.put(configMap('small', { a: '1' }));
    for (let round = 0; round < 15; round++) {
      const big = configMap('big', { a: String(round).padEnd(900_000, 'x') });
      const app = workload('Deployment', 'web', {
        ...reading('configmap/big', 'configmap/small'),
        image: `app:${round}`,
      });
      expect(stampOf(await scene.put(big, app))).toBe(configStamp(app, [big, small], options));
    }
  });

  test('a Secret that changes during downtime rolls its consumers, and no one else is written', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('secret/db'));
    const others = eachKind('other', reading('secret/other'));
    await scene.put(secret('db', { p: '1' }), secret('other', { p: '1' }), ...apps, ...others);
    await cluster.replica.daemon.stop();
    await scene.put(secret('db', { p: '2' }));
    await cluster.restart();
    await scene.settled();
    expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
    expect(cluster.writes(scene).sort()).toEqual([
      'daemonsets/web',
      'deployments/web',
      'statefulsets/web',
    ]);
  });

  test('a release that changes a ConfigMap and then the image is one roll', async () => {
    await cluster.restart(['--settle=3s']);
    const scene = await cluster.scene();
    const release = (version) => [
      configMap('app', { version }),
      ...eachKind('web', { ...reading('configmap/app'), image: `app:${version}` }),
    ];
    for (const version of ['1', '2']) await scene.kubectl(['apply', '-f-'], ...release(version));
    await scene.settled();
    const apps = release('2').slice(1);
    for (const app of apps) {
      const templates = await scene.templates(app);
      expect(templates.map(({ spec }) => spec.containers[0].image)).toEqual(['app:1', 'app:2']);
      expect(templates[0].metadata.annotations).not.toEqual(templates[1].metadata.annotations);
    }
    expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
  });

  test('a ConfigMap and a Secret that change within the settle time are one roll', async () => {
    await cluster.restart(['--settle=3s']);
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('configmap/app', 'secret/db'));
    await scene.put(configMap('app', { a: '1' }), secret('db', { p: '1' }), ...apps);
    await scene.kubectl(
      ['apply', '--server-side', '--force-conflicts', '-f-'],
      configMap('app', { a: '2' }),
    );
    await scene.kubectl(
      ['apply', '--server-side', '--force-conflicts', '-f-'],
      secret('db', { p: '2' }),
    );
    await scene.settled();
    expect(await scene.revisions(apps)).toEqual([2, 2, 2]);
  });
});
