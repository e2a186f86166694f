import { expect, test } from '@jest/globals';
import { waitFor } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { policiesOf } from '../support/config-policies.js';
import { needs } from '../support/needs.js';
import { Release } from '../support/release.js';

const ON = { policies: true, tls: { mode: 'selfManaged' } };
const CRD = 'crd/configpolicies.confighash.dev';

needs(
  'control-plane',
  'helm3',
  'helm4',
)("the policies' CRDs", () => {
  const cluster = useCluster({ own: true, controllers: false });

  test.each(['helm3', 'helm4'])(
    '%s installs and upgrades them, and never deletes a policy',
    async (tool) => {
      const { plane } = cluster;
      const scene = await cluster.scene();
      const release = new Release(plane, undefined, tool);
      await release.createNamespace();
      const names = async () => (await scene.kubectl(['get', 'configpolicies', '-oname'])).stdout;
      const shortNames = async () =>
        (await plane.kubectl(['get', CRD, '-ojsonpath={.spec.names.shortNames}'])).stdout;

      await release.apply(ON);
      await waitFor('the CRD', () => policiesOf(scene).put('mine', { hold: true }));
      // As if an earlier chart had lacked a part of the definition.
      await plane.kubectl([
        'patch',
        CRD,
        '--type=merge',
        '-p{"spec":{"names":{"shortNames":null}}}',
      ]);
      await release.apply(ON);
      expect(await shortNames()).toContain('cfgpol');

      for (const step of [
        () => release.apply({ ...ON, policies: false }),
        () => release.apply(ON),
        () => release.uninstall(),
        () => release.apply(ON),
        () => release.uninstall(),
      ]) {
        await step();
        expect(await names()).toBe('configpolicy.confighash.dev/mine\n');
      }
      await plane.kubectl(['delete', '--ignore-not-found', '-k', 'deploy/crds']);
    },
  );
});
