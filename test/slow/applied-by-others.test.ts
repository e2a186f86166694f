import { describe, expect, test } from '@jest/globals';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { configMap, reading, secret, workload } from '../support/objects.js';

needs('control-plane')('where the live object is not what the manifest says', () => {
  const cluster = useCluster({ serve: [] });
  const deployment = (name, options?) => workload('Deployment', name, options);

  /** The state or effect of each item in a command's answer. */
  async function ask(scene, line, ...objects) {
    const input = objects.map((each) => JSON.stringify(each)).join('\n---\n');
    const args = [...line.split(' '), '-ojson', '-f-', '-n', scene.namespace];
    const { stdout } = await cluster.confighash(args, { input });
    return JSON.parse(stdout).items.map(({ state, effect }) => state ?? effect);
  }

  describe('after a sync by Argo CD', () => {
    const AS_ARGO = '--field-manager=argocd-controller';
    const INSTANCE = 'app.kubernetes.io/instance';

    /** Argo CD adds its marks, and then runs kubectl's apply under its own field manager. */
    function sync(scene, { mode = '--server-side=false', app = 'shop', labels = {} }, ...objects) {
      const marked = objects.map(({ metadata, ...rest }) => {
        const id = `${app}:/${rest.kind}:${scene.namespace}/${metadata.name}`;
        const annotations = { 'argocd.argoproj.io/tracking-id': id };
        return {
          ...rest,
          metadata: { ...metadata, annotations, labels: { ...metadata.labels, ...labels } },
        };
      });
      return scene.kubectl(['apply', mode, AS_ARGO, '--validate=false', '-f-'], ...marked);
    }

    test.concurrent.each(['--server-side=false', '--server-side'])(
      'with %s, plan knows that a key leaves data but never stringData',
      async (mode) => {
        const scene = await cluster.scene();
        const db = (stringData) => ({ ...secret('db', {}), data: undefined, stringData });
        const web = deployment('web', reading('secret/db', 'secret/tls'));
        await sync(scene, { mode }, db({ a: '1', b: '2' }), secret('tls', { a: '1', b: '2' }), web);
        const plan = (object) => ask(scene, `plan ${AS_ARGO}`, object);
        expect(await plan(db({ a: '1' }))).toEqual([]);
        expect(await plan(secret('tls', { a: '1' }))).toEqual(['roll']);

        await sync(scene, { mode }, db({ a: '1' }), secret('tls', { a: '1' }));
        const keysOf = async (name) => Object.keys((await scene.get(secret(name, {}))).data);
        expect([await keysOf('db'), await keysOf('tls')]).toEqual([['a', 'b'], ['a']]);
        expect(await plan(db({ a: '1' }))).toEqual([]);
      },
    );

    test.concurrent.each([
      ['client-side', { labels: { [INSTANCE]: 'shop' } }],
      ['server-side', { labels: { [INSTANCE]: 'shop' }, mode: '--server-side' }],
      ['under a key of its own', { labels: { 'example.com/app': 'shop' } }],
      ['for a long name', { labels: { [INSTANCE]: 'a'.repeat(62) }, app: `${'a'.repeat(62)}-b` }],
    ])('diff passes over the label of annotation+label, %s', async (_title, options) => {
      const scene = await cluster.scene();
      const objects = [
        configMap('bare', { a: '1' }),
        configMap('from-chart', { a: '1' }, { labels: { [INSTANCE]: 'release' } }),
        configMap('edited', { a: '1' }),
      ];
      await sync(scene, options, ...objects, configMap('less', {}, { labels: { app: 'shop' } }));
      await scene.patch(configMap('edited'), { data: { a: '2' } });
      expect(await ask(scene, `diff ${AS_ARGO}`, ...objects, configMap('less', {}))).toEqual([
        'synced',
        'synced',
        'drifted',
        'outdated',
      ]);
    });

    test.concurrent('diff compares an instance label that is not for tracking', async () => {
      const scene = await cluster.scene();
      const app = (release) => configMap('app', {}, { labels: { [INSTANCE]: release } });
      await sync(scene, {}, app('old'));
      expect(await ask(scene, `diff ${AS_ARGO}`, app('new'))).toEqual(['outdated']);
    });
  });
});
