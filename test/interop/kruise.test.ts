import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll } from '@jest/globals';
import { freePort } from '../../dev/cluster/process.js';
import { useCluster } from '../support/cluster.js';
import { custom } from '../support/custom-kinds.js';
import { KRUISE_VALUES, kruiseStories } from '../support/kruise-stories.js';
import { needs } from '../support/needs.js';
import { installCrdsOf, startProgram } from '../support/neighbours.js';
import { serveProtected } from '../support/proven.js';

/** Kruise fills in the address and the CA of its two webhook configurations. */
const registration = (type, verb) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${type}WebhookConfiguration`,
  metadata: { name: `kruise-${type.toLowerCase()}-webhook-configuration` },
  webhooks: [
    {
      name: 'cloneset.kruise.io',
      clientConfig: {
        service: {
          namespace: 'kruise-system',
          name: 'webhook',
          path: `/${verb}-apps-kruise-io-v1alpha1-cloneset`,
        },
      },
      rules: [
        {
          apiGroups: ['apps.kruise.io'],
          apiVersions: ['v1alpha1'],
          operations: ['CREATE', 'UPDATE'],
          resources: ['clonesets'],
        },
      ],
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
    },
  ],
});

needs(
  'control-plane',
  'helm3',
  'kruise',
)('beside OpenKruise', () => {
  const cluster = useCluster({ own: true });
  beforeAll(async () => {
    const { plane } = cluster;
    await installCrdsOf(plane, 'kruise');
    await serveProtected(cluster, KRUISE_VALUES);
    const scene = await cluster.scene({ enabled: false, name: 'kruise-system' });
    const registrations = [
      registration('Mutating', 'mutate'),
      registration('Validating', 'validate'),
    ];
    await scene.kubectl(['create', '--validate=false', '-f-'], ...registrations);
    const folder = mkdtempSync(join(plane.folder, 'kruise-'));
    const args = [
      '--enable-leader-election=false',
      '--enable-pprof=false',
      '--metrics-addr=0',
      `--health-probe-addr=127.0.0.1:${await freePort()}`,
      `--protection-log-path=${folder}`,
      '--feature-gates=PodWebhook=false,KruiseDaemon=false',
    ];
    const manager = startProgram(plane, 'kruise-manager', args, {
      WEBHOOK_HOST: '127.0.0.1',
      WEBHOOK_PORT: String(await freePort()),
      WEBHOOK_CERT_DIR: join(folder, 'certs'),
    });
    const probe = custom('CloneSet', 'probe', { spec: { replicas: 0 } });
    await manager.until(
      "Kruise's controller",
      async () => (await scene.put(probe)).status.observedGeneration,
    );
  });

  kruiseStories(cluster);
});
