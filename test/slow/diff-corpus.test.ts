import { describe, expect, test } from '@jest/globals';
import { corpusGroups } from '../drift/corpus.js';
import { useCluster } from '../support/cluster.js';
import { CORPUS } from '../support/corpus.js';
import { needs } from '../support/needs.js';

needs('control-plane', 'corpus')("diff over other projects' manifests", () => {
  describe.each([
    ['a server-side apply', ['apply', '--server-side']],
    ['a client-side apply', ['apply']],
    ['a create', ['create']],
  ])('after %s', (_, verb) => {
    const cluster = useCluster({ controllers: false });

    test('every object is synced, and was missing before', async () => {
      const { plane } = cluster;
      const { minor } = await plane.client.get('/version');
      // cert-manager's definitions have selectableFields, which older servers refuse.
      const groups = (await corpusGroups(CORPUS)).filter(
        ({ path }) => parseInt(minor) >= 31 || !path.endsWith('cert-manager'),
      );
      expect(groups.length).toBeGreaterThan(1);
      for (const [index, { path, objects }] of groups.entries()) {
        const declared = objects.filter(({ kind }) => kind === 'Namespace');
        const fallback = `corpus-${index}`;
        const namespaces = new Set(objects.map(({ metadata }) => metadata.namespace ?? fallback));
        for (const { metadata } of declared) namespaces.delete(metadata.name);
        for (const name of namespaces) await plane.kubectl(['create', 'namespace', name]);
        await plane.kubectl(['config', 'set-context', '--current', '--namespace', fallback]);
        const unlike = async (state) => {
          const { stdout, stderr } = await cluster.confighash(['diff', '-f', path, '-o', 'json']);
          expect(stderr).toBe('');
          const { items } = JSON.parse(stdout);
          expect(items).toHaveLength(objects.length);
          return items.filter((item) => item.state !== state);
        };
        expect(await unlike('missing')).toEqual([]);
        // A client-side apply keeps a copy in an annotation, which holds 256 KiB.
        const fits = objects.every((object) => JSON.stringify(object).length < 250_000);
        const command = verb[0] === 'apply' && !fits ? ['apply', '--server-side'] : verb;
        await plane.kubectl([...command, '-f', path]);
        expect(await unlike('synced')).toEqual([]);
      }
    }, 600_000);
  });
});
