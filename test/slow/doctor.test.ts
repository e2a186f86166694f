import { dirname } from 'node:path';
import { expect, test } from '@jest/globals';
import { createAuthority } from '../../dev/cluster/pki.js';
import { freePort, waitFor } from '../../dev/cluster/process.js';
import { setCaBundle } from '../../src/kube/webhook-configuration.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { workload } from '../support/objects.js';
import { addLooseCrds, useReleases } from '../support/release.js';

needs('control-plane', 'helm3')('confighash doctor', () => {
  const cluster = useCluster();
  const newRelease = useReleases(cluster);

  /** Each check's findings as lines of `status: message; fix`, and the exit code. */
  async function doctor(...args) {
    const { code, stdout, stderr } = await cluster.confighash(['doctor', '-ojson', ...args]);
    expect(stderr).toBe('');
    const { items } = JSON.parse(stdout);
    const report = { code, items };
    for (const { check, status, message, fix } of items) {
      expect(fix === undefined).toBe(status === 'ok' || status === 'skipped');
      report[check] = `${report[check] ?? ''}${status}: ${message}; ${fix ?? ''}\n`;
    }
    return report;
  }
  const like = (patterns) =>
    Object.fromEntries(
      Object.entries(patterns).map(([name, each]) => [name, expect.stringMatching(each)]),
    );

  test('says that nothing is installed', async () => {
    expect(await doctor()).toMatchObject({
      code: 1,
      ...like({
        registration: /^failed: no MutatingWebhookConfiguration.*install the chart/,
        leader: /^failed: there is no Lease/,
        key: /^failed: there is no Secret/,
        namespaces: /^warning: no namespace is enabled; kubectl label namespace/,
        admission: /^skipped/,
      }),
    });
  });

  test('passes a sound installation, whatever its settings, and stores and shows nothing', async () => {
    const [release, scene] = [await newRelease(), await cluster.scene()];
    await scene.patchNamespace({ labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } });
    await release.install({
      tls: { mode: 'selfManaged' },
      annotation: 'example.com/hash',
      optIn: 'annotated',
    });
    const report = await waitFor(
      'a pass',
      async () => {
        const result = await doctor();
        return result.code === 0 && result;
      },
      60_000,
    );
    const unchecked = report.items
      .filter(({ status }) => status !== 'ok')
      .map(({ check, status }) => `${check} ${status}`);
    expect([report.items.length, unchecked]).toEqual([
      15,
      ['kinds skipped', 'pinning skipped', 'policies skipped'],
    ]);
    expect(await scene.list('apps/v1', 'deployments')).toEqual([]);

    const { stdout } = await cluster.confighash(['doctor']);
    expect(stdout).toMatch(/^CHECK +STATUS +DETAIL\nregistration +ok +confighash is registered/);
    const { key } = await release.secretData('confighash-key');
    expect(stdout).not.toContain(key);
    expect(await doctor('--confighash-namespace=default')).toMatchObject({
      code: 1,
      ...like({ registration: /^failed/ }),
    });
    await scene.enable(false);
  });

  test('names each fault of an installation, and its fix', async () => {
    const [release, scene] = [await newRelease(), await cluster.scene()];
    const [unlisted, unlabelled] = [await cluster.scene(), await cluster.scene({ enabled: false })];
    const authority = await createAuthority();
    await release.putTlsSecret('serving', authority);
    await release.install({
      replicaCount: 1,
      flowSchema: { enabled: false },
      watchNamespaces: [scene.namespace, unlabelled.namespace],
      tls: {
        mode: 'existingSecret',
        existingSecret: { name: 'serving', caBundle: authority.cert },
      },
    });
    await release.reachable(scene);
    await scene.settled();
    const report = await doctor();
    expect(report).toMatchObject({ code: 0, ...like({ replicas: /^warning.*run two replicas/ }) });
    expect(report.flowschema).toMatch(/^warning: no FlowSchema.*flowSchema.enabled/);
    expect(report.namespaces).toContain(
      `${unlabelled.namespace} is in --namespaces but is not labelled`,
    );
    expect(report.namespaces).toContain(`the label on ${unlisted.namespace} does nothing`);
    expect((await doctor('-n', unlabelled.namespace)).admission).toMatch(
      /^failed.*not enabled; kubectl label/,
    );

    for (const [options, message] of [
      [{ days: 3 }, /^warning: the certificate in Secret .*serving expires at/],
      [{ days: -1 }, /^failed: .* expired at .*put a new pair/],
      [{ hosts: ['other.svc'] }, /^failed: .* is not for confighash.own-\d+.svc/],
      [{}, /^ok/],
    ]) {
      await release.putTlsSecret('serving', authority, options);
      expect((await doctor()).certificate).toMatch(message);
    }

    const trust = async (pem) =>
      setCaBundle(cluster.plane.client, await release.registration(), pem);
    await trust((await createAuthority()).cert);
    await waitFor('calls to fail', async () => !(await release.probe(scene)));
    expect(await doctor()).toMatchObject({
      code: 1,
      ...like({
        certificate: /^failed: the caBundle does not verify.*tls.existingSecret.caBundle/,
        admission: /^failed: .* came back unstamped.*firewall/,
      }),
    });

    await trust('');
    const edits = [
      { op: 'replace', path: '/webhooks/0/failurePolicy', value: 'Fail' },
      {
        op: 'replace',
        path: '/webhooks/0/rules/0/resources',
        value: ['deployments', 'statefulsets'],
      },
      { op: 'replace', path: '/webhooks/0/clientConfig/service/port', value: 1234 },
    ];
    await release.kubectl([
      'patch',
      'mutatingwebhookconfiguration/confighash',
      '--type=json',
      '-p',
      JSON.stringify(edits),
    ]);
    await release.pods.running[0].daemon.stop('SIGKILL');
    await release.kubectl(['scale', 'deployment/confighash', '--replicas=0']);
    await release.kubectl([
      'patch',
      'secret/confighash-key',
      '-p',
      '{"stringData":{"key":"short"}}',
    ]);
    await waitFor('the pod to go', async () => (await release.pods.list()).length === 0);
    expect(await doctor()).toMatchObject({
      code: 1,
      ...like({
        registration: /misses CREATE of daemonsets, UPDATE of daemonsets.*\n.*has no port 1234/,
        ca: /^failed: .* holds no certificate/,
        replicas: /^failed: 0 of 0 pods are ready/,
        key: /^failed: .* needs at least 32 random bytes/,
        leader: /^failed: nobody renewed the Lease in 6s.*kubectl -n own-\d+ logs/,
        admission: /^failed: .* was refused: .*failed calling webhook/,
      }),
    });
    for (const each of [scene, unlisted]) await each.enable(false);
  });

  test('reports what Reloader and Wave left and what is not covered, with fixes that work', async () => {
    const { plane } = cluster;
    const [release, scene] = [await newRelease(), await cluster.scene()];
    const outside = await cluster.scene({ enabled: false });
    await addLooseCrds(plane, ['argoproj.io', 'v1alpha1', 'Rollout']);
    await release.install({ tls: { mode: 'selfManaged' }, replicaCount: 1, compat: ['reloader'] });
    await release.reachable(scene);
    await scene.settled();

    const auto = { 'reloader.stakater.com/auto': 'true' };
    const wave = { 'wave.pusher.com/update-on-config-change': 'true' };
    const pausedAt = { 'deployment.reloader.stakater.com/paused-at': '2025-01-01T00:00:00Z' };
    const pending = workload('StatefulSet', 'pending');
    pending.spec.template.spec.schedulerName = 'wave.pusher.com/invalid';
    const held = workload('DaemonSet', 'held', {
      metadata: { finalizers: ['example.com/other', 'wave.pusher.com/finalizer'] },
    });
    const job = (annotations) => ({
      template: {
        metadata: { annotations },
        spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a' }] },
      },
    });
    const object = (apiVersion, kind, name, annotations, spec) => ({
      apiVersion,
      kind,
      metadata: { name, annotations },
      spec,
    });
    await scene.put(
      workload('Deployment', 'paused', { annotations: pausedAt, spec: { paused: true } }),
      workload('Deployment', 'resumed', { annotations: { ...pausedAt, ...auto } }),
      workload('Deployment', 'on-purpose', { spec: { paused: true } }),
      pending,
      held,
      workload('Deployment', 'env', {
        env: [{ name: 'STAKATER_DB_SECRET', value: 'planted-digest' }],
      }),
      workload('Deployment', 'from', {
        templateAnnotations: { 'reloader.stakater.com/last-reloaded-from': 'planted-digest' },
      }),
      workload('Deployment', 'waved', {
        annotations: wave,
        templateAnnotations: { 'wave.pusher.com/config-hash': 'planted-digest' },
      }),
      workload('Deployment', 'csi', {
        annotations: { 'secretproviderclass.reloader.stakater.com/reload': 'vault' },
      }),
      object(
        'batch/v1',
        'CronJob',
        'nightly',
        {},
        { schedule: '@daily', jobTemplate: { spec: job(auto) } },
      ),
      object('batch/v1', 'Job', 'once', auto, job()),
      object('batch/v1', 'Job', 'plain', {}, job()),
      object('argoproj.io/v1alpha1', 'Rollout', 'canary', auto, {}),
    );
    await outside.put(workload('Deployment', 'web', { annotations: auto }));

    const report = await doctor();
    const lines = (text) => text.replaceAll(`${scene.namespace}/`, '').trim().split('\n');
    const matching = (...patterns) => patterns.map((each) => expect.stringMatching(each));
    expect(report.code).toBe(1);
    expect(lines(report.leftovers)).toEqual(
      matching(
        /^failed: deployment paused was paused by Reloader/,
        /^failed: statefulset pending .* stay Pending/,
        /^failed: daemonset held .* blocks its deletion/,
        /^ok: leave the old hashes on deployment env, deployment from, deployment waved: /,
      ),
    );
    expect(lines(report.coverage)).toEqual(
      matching(
        /^warning: deployment csi follows a SecretProviderClass/,
        /^warning: the wave annotations on deployment waved are not honoured; add wave/,
        `^warning: ${outside.namespace} has annotated workloads, but is not enabled`,
        /^warning: cronjob nightly is annotated for reloader/,
        /^warning: job once /,
        /^warning: rollout canary /,
      ),
    );
    expect(JSON.stringify(report)).not.toContain('planted-digest');
    expect((await doctor('-n', outside.namespace)).leftovers).toMatch(/^ok: none/);

    const env = { PATH: `${dirname(plane.binaries.kubectl)}:${process.env.PATH}` };
    for (const { check, fix } of report.items) {
      if (check !== 'leftovers' || !fix?.startsWith('kubectl')) continue;
      expect(await plane.run('sh', ['-c', fix], { env })).toMatchObject({ code: 0 });
    }
    await scene.delete(pending);
    expect((await scene.get(held)).metadata.finalizers).toEqual(['example.com/other']);
    expect(await doctor()).toMatchObject({ code: 0, ...like({ leftovers: /^ok: leave/ }) });

    await plane.kubectl(['create', 'serviceaccount', 'reader']);
    const resources =
      'mutatingwebhookconfigurations,services,pods,leases,namespaces,deployments,statefulsets,daemonsets,jobs,cronjobs,rollouts';
    await plane.kubectl([
      'create',
      'clusterrole',
      'reader',
      '--verb=get,list',
      `--resource=${resources}`,
    ]);
    const reader = `--kubeconfig=${plane.writeKubeconfig('reader', await plane.tokenFor('default', 'reader'))}`;
    expect(await doctor(reader)).toMatchObject({
      code: 2,
      ...like({ registration: /^unknown/, admission: /^unknown: .*forbidden/ }),
    });
    await plane.kubectl([
      'create',
      'clusterrolebinding',
      'reader',
      '--clusterrole=reader',
      '--serviceaccount=default:reader',
    ]);
    expect(await doctor(reader)).toMatchObject({
      code: 2,
      ...like({ leader: /^ok/, key: /^unknown: .*forbidden/, admission: /^unknown: .*forbidden/ }),
    });
  });

  test('exits with 2 if it cannot reach the cluster', async () => {
    const away = cluster.plane.writeKubeconfig(
      'away',
      'x',
      `https://127.0.0.1:${await freePort()}`,
    );
    expect(await cluster.confighash(['doctor', `--kubeconfig=${away}`])).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(/^error: cannot reach the API server/),
    });
  });
});
