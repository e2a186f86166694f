import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { freePort, waitFor } from '../../dev/cluster/process.js';
import { registerConfighash, webhookPath } from '../../dev/cluster/registration.js';
import { OWN_NAMESPACE, Replica } from '../../dev/cluster/replica.js';
import { leasePath } from '../../src/kube/lease.js';
import { objectPath } from '../../src/kube/client/paths.js';
import { QUICK, useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import {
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
import { postToWebhook, reviewOf } from '../support/reviews.js';

needs('control-plane')('the server', () => {
  const cluster = useCluster({ serve: ['--log-level=debug'] });
  const web = workload('Deployment', 'web', reading('secret/db'));

  test('replicas that race agree on one key, answer alike, and one leads', async () => {
    const { plane } = cluster;
    const scene = await cluster.scene();
    await scene.put(secret('db', { p: '1' }));
    const args = [
      ...QUICK,
      `--namespace=${(await cluster.scene({ enabled: false })).namespace}`,
      '--namespaces=' + scene.namespace,
    ];
    const replicas = await Promise.all([1, 2, 3].map(() => Replica.start(plane, { args })));
    const answers = await Promise.all(
      replicas.map((each) => postToWebhook(plane, each, reviewOf(web, scene.namespace))),
    );
    expect(answers[0].body.response.patchType).toBe('JSONPatch');
    expect(answers).toEqual([answers[0], answers[0], answers[0]]);
    const leaders = async () =>
      (await Promise.all(replicas.map((each) => each.metric('confighash_leader')))).filter(Boolean)
        .length;
    expect(await waitFor('a leader', leaders)).toBe(1);
    expect(await Promise.all(replicas.map((each) => each.daemon.stop()))).toEqual([0, 0, 0]);
  });

  test('the key has 32 bytes, logs are JSON, and SIGTERM releases the Lease', async () => {
    const { plane, replica } = cluster;
    const holder = async () =>
      (await plane.client.get(leasePath(OWN_NAMESPACE, 'confighash'))).spec.holderIdentity;
    const { data } = await plane.client.get(objectPath('secret', OWN_NAMESPACE, 'confighash-key'));
    expect(Buffer.from(data.key, 'base64')).toHaveLength(32);
    expect((await replica.probe('/healthz')).status).toBe(200);
    await waitFor('a holder', holder);
    expect(await replica.daemon.stop('SIGTERM')).toBe(0);
    expect(await holder()).toBe('');
    const lines = replica.daemon
      .output()
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines.at(-1)).toMatchObject({ level: 'info', msg: 'stopped' });
    await cluster.restart();
  });

  test('a dry run gets the same stamp, and so does a generated name', async () => {
    const scene = await cluster.scene();
    await scene.put(secret('db', { p: '1' }));
    const create = (body, query?) =>
      cluster.plane.client.request('POST', scene.path(web, false), { body, query });
    const dry = await create(web, { dryRun: 'All' });
    const generated = await create({ ...web, metadata: { generateName: 'web-' } });
    expect(stampOf(dry)).toBeDefined();
    expect([stampOf(generated), recordOf(generated)]).toEqual([stampOf(dry), recordOf(dry)]);
  });

  test('without the webhook the controller writes the same result itself, says so, and owns nothing', async () => {
    const scene = await cluster.scene();
    const apps = eachKind('web', reading('secret/db'));
    await scene.put(secret('db', { p: '1' }), ...apps);
    await cluster.plane.client.request('DELETE', webhookPath('confighash'));
    const probe = () =>
      cluster.plane.client.request('POST', scene.path(web, false), {
        body: { ...web, metadata: { name: 'probe' } },
        query: { dryRun: 'All' },
      });
    await waitFor('the webhook to be gone', async () => !stampOf(await probe()));
    await scene.put(secret('db', { p: '2' }));
    for (const app of apps)
      expect((await scene.event(app, 'WebhookUnreachable')).type).toBe('Warning');
    expect(await cluster.replica.metric('confighash_webhook_unreachable_total')).toBe(3);

    await registerConfighash(cluster.plane, cluster.replica);
    const expected = stampOf(await waitFor('a stamp', probe));
    await scene.settled();
    for (const app of apps) {
      const stored = await scene.get(app);
      expect(stampOf(stored)).toBe(expected);
      expect(JSON.stringify(stored.metadata.managedFields)).not.toContain('confighash');
    }
    expect(await scene.rolls(apps)).toEqual([1, 1, 1]);
  });

  test('a workload that cannot be written is retried, and delays no other', async () => {
    const scene = await cluster.scene();
    const [stuck, fine] = ['stuck', 'fine'].map((name) =>
      workload('Deployment', name, reading('secret/db')),
    );
    await scene.put(secret('db', { p: '1' }), stuck, fine);
    const clientConfig = { url: `https://127.0.0.1:${await freePort()}/` };
    const guard = {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'guard' },
      webhooks: [
        {
          name: 'guard.example.com',
          clientConfig,
          objectSelector: {},
          matchConditions: [{ name: 'stuck', expression: 'request.name == "stuck"' }],
          rules: [
            {
              apiGroups: ['apps'],
              apiVersions: ['v1'],
              operations: ['UPDATE'],
              resources: ['deployments'],
            },
          ],
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
        },
      ],
    };
    await scene.kubectl(['apply', '-f-'], guard);
    await waitFor('the guard', () =>
      scene.patch(stuck, {}).then(
        () => false,
        () => true,
      ),
    );
    await scene.put(secret('db', { p: '2' }));
    await scene.settled();
    expect(await scene.rolls([stuck, fine])).toEqual([0, 1]);
    expect(await cluster.replica.metric('confighash_reconcile_errors_total')).toBeGreaterThan(0);
    await scene.kubectl(['delete', '-f-'], guard);
    await waitFor('the retry', async () => (await scene.rolls([stuck]))[0], 60_000);
  });

  test('a planted value appears in no log, Event, metric, warning or annotation', async () => {
    const scene = await cluster.scene();
    const markers = ['planted-one-7f3a9c', 'planted-two-51be08', 'planted-three-d4'];
    const annotations = {
      'confighash.dev/extra-sources': 'secret/db:p, nonsense',
      'confighash.dev/min-interval': '1h',
    };
    const apps = eachKind('web', {
      env: [keyOf('secret/db', 'p')],
      ...reading('secret/db', 'configmap/app'),
      annotations,
    });
    const seen = [];
    const apply = async (...objects) =>
      seen.push((await scene.kubectl(['apply', '-f-'], ...objects)).stderr);
    await apply(secret('db', { p: markers[0] }), configMap('app', { a: '1' }), ...apps);
    for (const values of [{ p: markers[1] }, { other: markers[2] }, { p: markers[2] }]) {
      await scene.settled();
      await apply(secret('db', values), ...apps);
    }
    await scene.event(apps[0], 'RollDeferred');
    for (const app of apps) seen.push(JSON.stringify(await scene.versions(app)));
    const hostile = [
      `{"data":"${markers[0]}`,
      reviewOf(secret('db', { p: markers[0] }), scene.namespace),
    ];
    for (const body of hostile)
      seen.push(JSON.stringify(await postToWebhook(cluster.plane, cluster.replica, body)));
    seen.push(
      JSON.stringify(await scene.list('v1', 'events')),
      await cluster.replica.metrics(),
      cluster.replica.daemon.output(),
    );
    for (const command of [['status'], ['why', 'deploy/web', '-ojson']]) {
      seen.push(JSON.stringify(await cluster.confighash([...command, '-n', scene.namespace])));
    }

    const all = seen.join('\n');
    for (const evidence of [
      'ConfigChanged',
      'SourceMissing',
      'Warning: confighash',
      'confighash_rolls_total',
    ])
      expect(all).toContain(evidence);
    const { data } = await cluster.plane.client.get(
      objectPath('secret', OWN_NAMESPACE, 'confighash-key'),
    );
    const digests = (text) =>
      ['sha1', 'sha256', 'md5'].map((name) =>
        createHash(name).update(text).digest('hex').slice(0, 16),
      );
    for (const text of [
      data.key,
      ...markers.flatMap((marker) => [marker, base64(marker), ...digests(marker)]),
    ]) {
      expect(all).not.toContain(text);
    }
  });

  test('start-up ends with one line that says what to do', async () => {
    const { plane, replica } = cluster;
    await plane.kubectl(['create', 'serviceaccount', 'nobody']);
    const nobody = plane.writeKubeconfig('nobody', await plane.tokenFor('default', 'nobody'));
    await plane.kubectl(['create', 'secret', 'generic', 'short', '--from-literal=key=planted']);
    const otherKey = plane.write('other.key', (await plane.authority.issue(['other'])).key);
    const cases = [
      [['--prot=1'], /unknown option '--prot=1'/],
      [['--settle=5'], /--settle.*Use a duration/],
      [['--port=70000'], /--port.*from 0 to 65535/],
      [['--compat=flux'], /--compat.*reloader or wave/],
      [['--tls-cert-file=/nowhere'], /cannot read \/nowhere \(ENOENT\); point --tls-cert-file/],
      [[`--tls-key-file=${otherKey}`], /does not belong to the certificate.*pass a PEM/],
      [
        [`--kubeconfig=${nobody}`],
        /missing permissions; grant its account: .*patch deployments.apps cluster-wide.*create tokenreviews/,
      ],
      [[`--kubeconfig=${nobody}`, '--disable-api'], /missing permissions(?!.*reviews)/],
      [[`--kubeconfig=${plane.writeKubeconfig('wrong', 'wrong')}`], /rejects its credentials/],
      [
        [
          `--kubeconfig=${plane.writeKubeconfig('away', 'x', `https://127.0.0.1:${await freePort()}`)}`,
        ],
        /ECONNREFUSED; check/,
      ],
      [['--namespace=absent'], /create the namespace absent/],
      [
        ['--namespace=default', '--key-secret=short'],
        /default\/short needs at least 32 random bytes/,
      ],
      [[`--port=${replica.ports.webhook}`], /EADDRINUSE\); change --host or --port/],
    ];
    const base = [
      `--kubeconfig=${plane.kubeconfig}`,
      `--tls-cert-file=${replica.files.cert}`,
      `--tls-key-file=${replica.files.key}`,
      '--host=127.0.0.1',
      '--port=0',
      '--api-port=0',
      '--metrics-port=0',
    ];
    for (const [args, message] of cases) {
      const env = { CONFIGHASH_NAMESPACE: OWN_NAMESPACE };
      const { code, stdout, stderr } = await cluster.confighash(['serve', ...base, ...args], {
        env,
      });
      expect({ code, stdout, lines: stderr.trim().split('\n') }).toEqual({
        code: 2,
        stdout: '',
        lines: [expect.stringMatching(message)],
      });
    }
  });
});
