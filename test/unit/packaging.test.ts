import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Command } from 'commander';
import semver from 'semver';
import { parse } from 'yaml';
import { definitionFiles } from '../../dev/crds.js';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { run } from '../../dev/cluster/process.js';
import { register } from '../../src/cli/serve.js';
import { VERSION } from '../../src/support/version.js';
import {
  CHART,
  containerIn,
  EVERYTHING,
  kustomize,
  objectsIn,
  ofKind,
  render,
  template,
} from '../support/chart.js';
import { needs } from '../support/needs.js';

function serveCommand() {
  const program = new Command().exitOverride();
  register(program);
  return program.commands[0].action(() => {});
}

/** What the server makes of a rendered Deployment's arguments. */
function optionsIn(objects) {
  const args = containerIn(objects).args.map((arg) => arg.replace('$(POD_NAMESPACE)', 'own'));
  return serveCommand().parse(args.slice(1), { from: 'user' }).opts();
}

needs('helm3', 'helm4')('the chart', () => {
  test('renders the same twice, and in Helm 3 and 4', async () => {
    for (const values of [{}, EVERYTHING, { tls: { mode: 'selfManaged' } }]) {
      const first = await render(values);
      expect(await render(values)).toEqual(first);
      // They order the objects differently.
      expect(new Set(await render(values, { tool: 'helm4' }))).toEqual(new Set(first));
      expect(ofKind(first, 'Secret')).toEqual([]);
    }
    const folder = join(CHART, 'templates');
    for (const file of readdirSync(folder, { recursive: true }).filter((name) => /\./.test(name))) {
      expect(readFileSync(join(folder, file), 'utf8')).not.toMatch(
        /\b(lookup|rand[A-Z]\w+|gen[A-Z]\w+|uuidv4|now)\b/,
      );
    }
  });

  test.each(['helm3', 'helm4'])('passes %s lint', async (tool) => {
    const args = ['lint', '--strict', CHART, '--kube-version=1.29.0', '--set=tls.mode=selfManaged'];
    expect(await run(toolBinary(tool), args)).toMatchObject({ code: 0 });
  });

  test('by default grants nothing that only an optional feature needs', async () => {
    const objects = await render();
    const rules = [...ofKind(objects, 'ClusterRole'), ...ofKind(objects, 'Role')].flatMap(
      (role) => role.rules,
    );
    const verbsOn = (resource) =>
      new Set(
        rules.filter(({ resources }) => resources.includes(resource)).flatMap(({ verbs }) => verbs),
      );
    expect(verbsOn('configmaps')).toEqual(new Set(['get', 'list', 'watch']));
    expect(JSON.stringify([rules, ofKind(objects, 'MutatingWebhookConfiguration')])).not.toMatch(
      /pods|policies|changes|jobs|rollouts|replicasets|secretprovider/,
    );
  });

  test('with observe, whatever else is on, it may write only its key, its Lease and the log, and needs no certificate', async () => {
    for (const values of [
      {},
      EVERYTHING,
      { tls: { mode: 'selfManaged' } },
      { tls: { mode: 'existingSecret' } },
    ]) {
      const objects = await render({ ...values, observe: true }, { flags: [] });
      const bound = objects.flatMap(({ roleRef }) => roleRef?.name ?? []);
      const writes = objects
        .filter(({ kind, metadata }) => /Role$/.test(kind) && bound.includes(metadata.name))
        .flatMap(({ rules }) => rules)
        .filter(({ verbs }) => verbs.some((verb) => !['get', 'list', 'watch'].includes(verb)))
        .map(({ resources, resourceNames = [] }) => [...resources, ...resourceNames].join(' '));
      expect(new Set(writes)).toEqual(
        new Set(['configchanges', 'secrets confighash-key', 'leases', 'leases confighash']),
      );
      expect(objects.map(({ kind }) => kind).join()).not.toMatch(/Webhook|Certificate|Issuer/);
      expect(ofKind(objects, 'Deployment')[0].spec.template.spec.volumes).toBeUndefined();
      expect(optionsIn(objects)).toMatchObject({ observe: true, changes: true });
    }
  });

  test("has the package's version", () => {
    const chart = parse(readFileSync(join(CHART, 'Chart.yaml'), 'utf8'));
    expect(chart).toMatchObject({ version: VERSION, appVersion: VERSION });
  });

  test('has a value for every flag of serve', async () => {
    const other = { tls: { mode: 'selfManaged' }, api: { enabled: false } };
    const args = [
      await render(EVERYTHING),
      await render(other),
      await render({ observe: true }),
    ].flatMap((each) => containerIn(each).args);
    const passed = new Set(args.map((arg) => arg.split('=')[0]));
    const flags = serveCommand().options.map(({ long }) => long);
    expect([...passed].sort()).toEqual(
      ['serve', ...flags.filter((flag) => flag !== '--kubeconfig')].sort(),
    );
  });

  test("has the server's defaults, apart from the port and the delay that a cluster needs", async () => {
    const defaults = serveCommand().opts();
    const options = optionsIn(await render({ tls: { mode: 'selfManaged' } }));
    expect(options).toMatchObject({
      ...defaults,
      port: 10250,
      shutdownDelay: 5000,
      tlsDnsNames: expect.anything(),
    });
  });

  test('passes values on to the server, with extraArgs last', async () => {
    const values = {
      settle: '1m30s',
      annotation: 'example.com/hash',
      adopt: 'restart',
      optIn: 'annotated',
      flapLimit: 0,
      maxConcurrentRollouts: 10_000,
      rolloutTimeout: '1h',
      logLevel: 'warn',
      extraArgs: ['--log-level=debug'],
    };
    expect(optionsIn(await render({ ...EVERYTHING, ...values }))).toMatchObject({
      settle: 90_000,
      annotation: 'example.com/hash',
      adopt: 'restart',
      optIn: 'annotated',
      flapLimit: { rolls: 0 },
      maxConcurrentRollouts: 10_000,
      rolloutTimeout: 3_600_000,
      logLevel: 'debug',
      compat: ['reloader', 'wave'],
      namespaces: ['default'],
      sharedNamespaces: ['kube-public'],
      apiAudiences: ['confighash'],
    });
  });

  test('keeps text as text, even where YAML would read a number or a map', async () => {
    const text = 'a: "b" #c\n- {{ d }}';
    const values = {
      watchNamespaces: ['123', 'no'],
      extraArgs: [text],
      podAnnotations: { a: text },
      api: { audiences: [text] },
      commonLabels: { 'app.kubernetes.io/name': 'other', n: '1' },
    };
    const objects = await render(values, { namespace: '456', release: 'on' });
    expect(containerIn(objects).args).toEqual(
      expect.arrayContaining([text, `--api-audiences=${text}`]),
    );
    expect(ofKind(objects, 'Role').map(({ metadata }) => metadata.namespace)).toEqual([
      '456',
      '123',
      'no',
    ]);
    const [{ metadata, webhooks }] = ofKind(objects, 'MutatingWebhookConfiguration');
    expect(metadata.labels).toMatchObject({
      'app.kubernetes.io/name': 'confighash',
      'app.kubernetes.io/instance': 'on',
      n: '1',
    });
    expect(webhooks[0].clientConfig.service.namespace).toBe('456');
  });

  test('opens each port to its own peers alone', async () => {
    const opened = async (networkPolicy) => {
      const [{ spec }] = ofKind(await render({ networkPolicy }), 'NetworkPolicy');
      return Object.fromEntries(
        spec.ingress.map(({ ports, from }) => [ports.map((each) => each.port), from]),
      );
    };
    const { webhookFrom, apiFrom } = EVERYTHING.networkPolicy;
    const testPod = [{ podSelector: expect.anything() }];
    expect(await opened(EVERYTHING.networkPolicy)).toEqual({
      10250: webhookFrom,
      8443: apiFrom,
      8080: testPod,
    });
    expect(await opened({ enabled: true, webhookFrom })).toEqual({
      10250: webhookFrom,
      8080: testPod,
    });
  });

  const existing = (existingSecret) => ({ tls: { mode: 'existingSecret', existingSecret } });
  test.each([
    [{ replicas: 3 }, /replicas/],
    [{ webhook: { failurPolicy: 'Fail' } }, /failurPolicy/],
    [{ settle: 5 }, /settle/],
    [{ compat: ['flux'] }, /compat/],
    [{ watchNamespaces: ['a,b'] }, /watchNamespaces/],
    [{ tls: { mode: 'none' } }, /mode/],
    [existing({}), /set tls.existingSecret.name/],
    [existing({ name: 'a' }), /Set tls.existingSecret.caBundle/],
    [
      {
        ...existing({ name: 'a' }),
        webhook: { annotations: { 'admissions.enforcer/disabled': 'true' } },
      },
      /Set tls.existingSecret.caBundle/,
    ],
    [
      existing({ name: 'a', caBundle: '-----BEGIN CERTIFICATE----- PRIVATE KEY' }),
      /holds a private key/,
    ],
    [{ hostNetwork: true }, /10250 is the kubelet's/],
    [{ api: { port: 8080 } }, /must differ/],
    [{ networkPolicy: { enabled: true } }, /Set networkPolicy.webhookFrom/],
    [{ serviceAccount: { create: false } }, /set serviceAccount.name/],
  ])('refuses %j', async (values, message) => {
    expect(await template(values)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    });
  });
});

needs('helm3')('on managed clusters', () => {
  test("AKS is told to leave the webhook's selector alone (C7)", async () => {
    const [{ metadata }] = ofKind(
      await render({ tls: { mode: 'selfManaged' } }),
      'MutatingWebhookConfiguration',
    );
    expect(metadata.annotations).toEqual({ 'admissions.enforcer/disabled': 'true' });
  });

  test('the port that the manual gives for Fargate takes the place of 10250 (C8)', async () => {
    const [, port] = /Fargate.*`webhook\.port: (\d+)`/.exec(
      readFileSync('docs/guides/tools-and-clouds.md', 'utf8'),
    );
    expect(JSON.stringify(await render({ webhook: { port: Number(port) } }))).not.toContain(
      '10250',
    );
  });

  test('the FlowSchema can be left out', async () => {
    expect(ofKind(await render({ flowSchema: { enabled: false } }), 'FlowSchema')).toEqual([]);
  });
});

needs('helm3', 'kustomize')('the kustomization', () => {
  /** By kind and name, without what only Helm or only kustomize adds. */
  function comparable(objects) {
    const helmOnly = ['app.kubernetes.io/managed-by', 'app.kubernetes.io/version'];
    const text = JSON.stringify(objects, (key, value) =>
      helmOnly.includes(key) ? undefined : value,
    );
    const shared = JSON.parse(text).filter(({ kind }) => kind !== 'Namespace' && kind !== 'Pod');
    return Object.fromEntries(shared.map((each) => [`${each.kind}/${each.metadata.name}`, each]));
  }

  test('builds what the chart renders by default', async () => {
    expect(comparable(await kustomize('deploy'))).toEqual(comparable(await render()));
  });

  async function buildWith(from, to) {
    const copy = mkdtempSync(join(tmpdir(), 'confighash-'));
    try {
      for (const folder of ['certs', 'deploy'])
        cpSync(folder, join(copy, folder), { recursive: true });
      const file = join(copy, 'deploy/kustomization.yaml');
      writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
      return await kustomize(join(copy, 'deploy'));
    } finally {
      rmSync(copy, { recursive: true });
    }
  }

  test('follows a change of namespace everywhere', async () => {
    const objects = await buildWith('namespace: confighash-system', 'namespace: moved');
    expect(comparable(objects)).toEqual(comparable(await render({}, { namespace: 'moved' })));
    expect(ofKind(objects, 'Namespace')[0].metadata.name).toBe('moved');
  });

  test.each([
    ['pinning', { pinning: ['configmaps'] }],
    ['evict', { evict: true }],
    ['argo-rollouts', { argoRollouts: true }],
    ['clonesets', { workloadKinds: ['apps.kruise.io/v1alpha1/clonesets'] }],
    ['cronjobs', { cronJobs: true }],
    ['csi', { csi: true }],
    ['policies', { policies: true, crds: { install: false } }],
    ['changes', { changes: true, crds: { install: false } }],
    ['notify', { notify: { existingSecret: 'confighash-notify' } }],
  ])("the component %s is the chart's %j", async (name, values) => {
    const unordered = (objects) =>
      JSON.parse(JSON.stringify(comparable(objects)), (key, value) =>
        ['args', 'rules', 'resourceRules'].includes(key) ? new Set(value) : value,
      );
    const objects = await buildWith(`# - features/${name}`, `- features/${name}`);
    expect(unordered(objects)).toEqual(unordered(await render(values)));
  });

  test("deploy/crds builds the chart's CRDs, which are what the schemas give", async () => {
    const inChart = ofKind(
      await render({ policies: true, changes: true }),
      'CustomResourceDefinition',
    );
    const bare = inChart.map((each) => ({ ...each, metadata: { name: each.metadata.name } }));
    expect(comparable(await kustomize('deploy/crds'))).toEqual(comparable(bare));
    for (const [file, definition] of definitionFiles())
      expect(objectsIn(readFileSync(file, 'utf8'))).toEqual([definition]);
  });

  test("certs/ builds on its own, to the chart's cert-manager objects and FlowSchema", async () => {
    const wanted = (await render()).filter(({ apiVersion }) =>
      /^(cert-manager|flowcontrol)/.test(apiVersion),
    );
    expect(wanted).toHaveLength(5);
    expect(comparable(await kustomize('certs'))).toEqual(comparable(wanted));
  });
});

needs('actionlint')('the workflows', () => {
  test('pass actionlint', async () => {
    const files = readdirSync('.github/workflows').map((name) => join('.github/workflows', name));
    expect(await run(toolBinary('actionlint'), files)).toEqual({ code: 0, stdout: '', stderr: '' });
  });
});

test('every locked package supports every Node that confighash does', () => {
  const { engines } = JSON.parse(readFileSync('package.json', 'utf8'));
  const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
  const narrower = Object.entries(packages).filter(
    ([, each]) => !semver.subset(engines.node, each.engines?.node ?? '*'),
  );
  expect(narrower.map(([name, each]) => `${name} ${each.engines.node}`)).toEqual([]);
});
