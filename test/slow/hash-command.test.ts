import { chmodSync, readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import Fastify from 'fastify';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { showClusterHash } from '../../dev/demo/cluster-hash.js';
import { argoSecret, kubeSecret } from '../support/cluster-configs.js';
import { useCluster } from '../support/cluster.js';
import { Caller } from '../support/hash-api.js';
import { needs } from '../support/needs.js';
import { configMap, eachKind, reading } from '../support/objects.js';

needs('control-plane')("the hash API's clients", () => {
  const cluster = useCluster({ serve: [], controllers: false });
  let scene, caller, env;
  const hash = (args, more = {}) =>
    cluster.confighash(['hash', ...args.split(' ')], { env: { ...env, ...more } });
  const cells = (text) =>
    text
      .trim()
      .split('\n')
      .map((line) => line.split(/ {3,}/));

  beforeAll(async () => {
    scene = await cluster.scene({ name: 'argocd' });
    await scene.put(argoSecret('prod'), kubeSecret('torn', '{'), configMap('app', { a: '1' }));
    await scene.put(...eachKind('web', reading('configmap/app', 'secret/gone')));
    caller = await Caller.create(cluster);
    env = {
      CONFIGHASH_SERVER: cluster.replica.apiUrl,
      CONFIGHASH_TOKEN: caller.token,
      CONFIGHASH_CA_FILE: cluster.plane.write('api-ca.crt', cluster.plane.authority.cert),
    };
  });

  test('the command prints tables and JSON', async () => {
    const [prod, torn] = await caller.list('/v1/clusters');
    expect(cells((await hash('cluster')).stdout)).toEqual([
      ['NAMESPACE', 'NAME', 'FORMAT', 'CONFIG-HASH', 'SCOPE-HASH', 'SERVER'],
      ['argocd', 'prod', 'argocd', prod.configHash, prod.scopeHash, prod.server],
      ['argocd', 'torn', 'kubeconfig', torn.configHash, '-', `error: ${torn.error}`],
    ]);
    expect(JSON.parse((await hash('clusters -o json')).stdout)).toEqual({ items: [prod, torn] });
    expect(cells((await hash('sts -n argocd')).stdout)[1].slice(3)).toEqual([
      'missing',
      'configmap/app, secret/gone (missing)',
      '0',
      '0',
      'rolling',
    ]);
    const file = cluster.plane.write('token', `${caller.token}\n`);
    const args = `cm app -n argocd -o json --token-file ${file}`;
    const { stdout } = await hash(args, { CONFIGHASH_TOKEN: 'unused' });
    expect(JSON.parse(stdout)).toEqual(await caller.get('/v1/namespaces/argocd/configmaps/app'));
  });

  test('the command follows pages', async () => {
    const wide = await cluster.scene({ name: 'wide', enabled: false });
    const ids = Array.from({ length: 1000 }, (_, index) => `secret/${'s'.repeat(240)}${index}`);
    const options = { ...reading(...ids), annotations: { 'confighash.dev/ignore': 'true' } };
    await wide.put(...['a', 'b', 'c'].map((name) => eachKind(name, options)[0]));
    expect((await caller.get('/v1/namespaces/wide/deployments')).items).toHaveLength(2);
    expect(JSON.parse((await hash('deploy -n wide -o json')).stdout).items).toHaveLength(3);
  });

  test.each([
    ['pod', {}, /not cluster, configmap/],
    ['secret', {}, /ask for one by name/],
    ['secret a/b', {}, /valid object name/],
    ['secret none', {}, /not found in namespace default \(NotFound\)/],
    ['cluster', { CONFIGHASH_TOKEN: '', KUBECONFIG: '/dev/null' }, /no token/],
    ['cluster', { CONFIGHASH_TOKEN: 'a\nb: c' }, /one word/],
    ['cluster', { CONFIGHASH_TOKEN: 'wrong' }, /Unauthorized/],
    ['cluster', { CONFIGHASH_CA_FILE: '' }, /check --ca-file/],
    ['cluster --token-file absent', {}, /cannot read --token-file absent: ENOENT/],
    ['cluster --server http://127.0.0.1', {}, /https/],
  ])('hash %s with %j fails in one line', async (args, more, message) => {
    const { code, stdout, stderr } = await hash(args, more);
    expect([code, stdout, stderr.trim().split('\n')]).toEqual([
      2,
      '',
      [expect.stringMatching(message)],
    ]);
  });

  test('--watch prints changes, and fails when access ends', async () => {
    const { token, account } = await Caller.create(cluster);
    const args = [CONFIGHASH, 'hash', 'cluster', 'prod', '-n', 'argocd', '-w'];
    const variables = { ...env, CONFIGHASH_TOKEN: token };
    const command = cluster.plane.spawn('hash', process.execPath, args, variables);
    await command.until('first event', async () => command.output().includes('ADDED'));
    await scene.put(argoSecret('prod', { bearerToken: 'rotated' }));
    await command.until('second event', async () => command.output().includes('MODIFIED'));
    await account.revoke();
    expect(await command.exited).toBe(2);
    expect(cells(command.output()).map(([first]) => first)).toEqual([
      'EVENT',
      'ADDED',
      'MODIFIED',
      expect.stringMatching(/the stream ended: .* may not watch/),
    ]);
  });

  test('the command takes KIND/NAME, -A, -l, and the token, namespace and CA that a kubeconfig leads to', async () => {
    const config = JSON.parse(
      readFileSync(cluster.plane.writeKubeconfig('caller', caller.token), 'utf8'),
    );
    config.contexts[0].context.namespace = 'argocd';
    const bare = {
      CONFIGHASH_TOKEN: '',
      KUBECONFIG: cluster.plane.write('caller.json', JSON.stringify(config)),
    };
    expect(cells((await hash('deploy/web', bare)).stdout)[1].slice(0, 2)).toEqual([
      'argocd',
      'web',
    ]);

    await scene.kubectl(['label', 'ds/web', 'team=a']);
    const asAdmin = { CONFIGHASH_TOKEN: '', CONFIGHASH_CA_FILE: '' };
    await cluster.plane.kubectl([
      'label',
      'mutatingwebhookconfiguration/confighash',
      'app.kubernetes.io/name=confighash',
    ]);
    const names = async (args) =>
      JSON.parse((await hash(`${args} -ojson`, asAdmin)).stdout).items.map(({ name }) => name);
    expect([await names('ds -A -l team=a'), await names('ds -A -l team=b')]).toEqual([['web'], []]);
  });

  test('a stream across namespaces follows sources, status and its label selector', async () => {
    const other = await cluster.scene();
    const [web] = eachKind('picked', {
      ...reading('configmap/app'),
      metadata: { labels: { picked: 'yes' } },
    });
    const stream = await caller.watch('/v1/deployments', 'labelSelector=picked');
    const next = async (check) => {
      for (;;) {
        const event = await stream.next();
        if (check(event)) return event;
      }
    };
    await other.put(configMap('app', { a: '1' }), web);
    const { object: first } = await next(() => true);
    expect(first).toMatchObject({ namespace: other.namespace, name: 'picked', rollout: 'rolling' });
    await other.patch(
      web,
      {
        status: {
          observedGeneration: 1,
          replicas: 1,
          updatedReplicas: 1,
          readyReplicas: 1,
          availableReplicas: 1,
        },
      },
      '/status',
    );
    expect((await next(() => true)).object).toMatchObject({
      rollout: 'complete',
      pods: { total: 1, current: 1, stale: 0 },
      verified: true,
    });
    await other.put(configMap('app', { a: '2' }));
    expect(
      (await next(({ object }) => object.configHash !== first.configHash)).object.pods.stale,
    ).toBe(1);
    await other.patch(web, { metadata: { labels: null } });
    expect((await next(({ type }) => type !== 'MODIFIED')).type).toBe('DELETED');
    stream.close();

    for (const selector of ['a b', '%26limit%3D1(', 'a'.repeat(2000)]) {
      for (const watch of [true, false])
        expect(
          (await caller.ask(`/v1/deployments?watch=${watch}&labelSelector=${encodeURI(selector)}`))
            .body,
        ).toMatchObject({ code: 400, message: expect.stringContaining('labelSelector') });
    }
  });

  test('--watch reconnects, and prints only what changed meanwhile', async () => {
    const own = await cluster.scene({ enabled: false });
    await own.put(...['gone', 'moved', 'same'].map((name) => argoSecret(name)));
    const command = cluster.plane.spawn(
      'hash',
      process.execPath,
      [CONFIGHASH, 'hash', 'clusters', '-n', own.namespace, '-w'],
      env,
    );
    await command.until('the first events', async () => command.output().includes('same'));
    await cluster.replica.daemon.stop();
    await own.delete(argoSecret('gone'));
    await own.put(argoSecret('moved', { bearerToken: 'rotated' }));
    await cluster.restart();
    await command.until('the change', async () => command.output().includes('MODIFIED'));
    await own.put(argoSecret('young'));
    await command.until('a later event', async () => command.output().includes('young'));
    await command.stop();
    const events = cells(command.output())
      .filter((row) => row.length > 1)
      .map(([type, , name]) => `${type} ${name}`);
    expect(events.slice(4)).toEqual(['DELETED gone', 'MODIFIED moved', 'ADDED young']);
    for (const name of ['moved', 'same', 'young']) await own.delete(argoSecret(name));
  });

  test('every answer fits the OpenAPI document, and has no field that it lacks', async () => {
    const anonymous = new Caller(cluster.plane, cluster.replica);
    const { paths, components } = await anonymous.get('/v1/openapi.json');
    const resolved = (_key, value) => components.schemas[value?.$ref?.split('/')[3]] ?? value;
    const strict = (_key, value) =>
      value?.type === 'object' ? { ...value, additionalProperties: false } : value;
    const app = Fastify({
      ajv: { customOptions: { removeAdditional: false, coerceTypes: false } },
    });
    await app.get('/', { schema: { querystring: { type: 'object' } } }, () => null).ready();
    const problems = ({ schema }, value) => {
      const whole = JSON.parse(JSON.stringify(schema, resolved), strict);
      const validate = app.validatorCompiler({ schema: whole });
      return validate(value) ? [] : validate.errors;
    };

    expect(Object.keys(paths)).toHaveLength(14);
    for (const [template, { get }] of Object.entries(paths)) {
      const name = /configmaps/.test(template)
        ? 'app'
        : /sets|deploy/.test(template)
          ? 'web'
          : 'prod';
      const path = template.replace('{namespace}', 'argocd').replace('{name}', name);
      const { 'application/json': json, 'application/x-ndjson': lines } =
        get.responses[200].content;
      expect(problems(json, await caller.get(path))).toEqual([]);
      expect(problems(json, { ...(await caller.get(path)), extra: 1 })).not.toEqual([]);
      const refusal = get.responses.default.content['application/json'];
      expect(problems(refusal, (await anonymous.ask(path)).body)).toEqual([]);
      if (template.endsWith('{name}')) continue;
      const stream = await caller.watch(path);
      expect(problems(lines, await stream.next())).toEqual([]);
      stream.close();
    }
  });

  test("the docs' examples run as written", async () => {
    const { plane } = cluster;
    const page = readFileSync('docs/reference/hash-api.md', 'utf8');
    const blocks = (language) =>
      [...page.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))].map(
        ([, code]) => code,
      );
    const rules = [
      { apiGroups: ['confighash.dev'], resources: ['*'], verbs: ['get', 'list', 'watch'] },
    ];
    const apiVersion = 'rbac.authorization.k8s.io/v1';
    const role = {
      apiVersion,
      kind: 'ClusterRole',
      metadata: { name: 'confighash-viewer' },
      rules,
    };
    await scene.kubectl(['apply', '-f', '-'], role);
    chmodSync(
      plane.write('confighash', `#!/bin/sh\nexec "${process.execPath}" "${CONFIGHASH}" "$@"`),
      0o700,
    );

    // Each line that streams goes to the background, and ends with the viewer's access.
    const lines = blocks('sh')
      .join('')
      .replace(/^.*watch(=true")?$/gm, '$& &');
    const script = plane.write('examples.sh', `set -e\ncd "${plane.folder}"\n${lines}wait\n`);
    const PATH = [plane.folder, dirname(plane.binaries.kubectl), process.env.PATH].join(delimiter);
    const variables = {
      ...plane.env,
      PATH,
      CONFIGHASH_SERVER: env.CONFIGHASH_SERVER,
      no_proxy: '*',
    };
    const shell = plane.spawn('examples', 'sh', [script], variables);
    await shell.until('streams', async () => /"type":"ADDED"/.test(shell.output()));
    await shell.until('table of events', async () => /ADDED +argocd +prod/.test(shell.output()));
    await plane.kubectl(['delete', 'clusterrolebinding', 'viewer']);
    expect(await shell.exited).toBe(0);

    const prod = await caller.get('/v1/namespaces/argocd/clusters/prod');
    const secret = await caller.get('/v1/namespaces/argocd/secrets/prod');
    for (const text of [JSON.stringify(prod), '304\n', 'SCOPE-HASH', secret.configHash]) {
      expect(shell.output()).toContain(text);
    }
    expect(shell.output()).toContain(`${JSON.stringify(prod)}{"metadata"`);
    expect(Object.keys(JSON.parse(blocks('json')[0]))).toEqual(Object.keys(prod));
  });

  test("the demo's rotation moves the credentials and not the connection", async () => {
    const said = [];
    await showClusterHash(cluster.plane, cluster.replica, (line) => said.push(line));
    expect(said.join('\n')).toMatch(
      /configHash.*changed\n.*credentials.*changed\n.*connection.*same/,
    );
  });
});
