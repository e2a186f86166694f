import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createHash } from 'node:crypto';
import { beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { mustRun } from '../../dev/cluster/process.js';
import { CONFIGHASH } from '../../dev/cluster/replica.js';
import { VERSION } from '../../src/support/version.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { reading, secret, stampOf, workload } from '../support/objects.js';

needs('control-plane')('like kubectl', () => {
  const cluster = useCluster({ serve: [] });
  const web = workload('Deployment', 'web', {
    ...reading('secret/db'),
    metadata: { labels: { tier: 'front' } },
  });
  const odd = workload('Deployment', 'odd', {
    ...reading('configmap/absent'),
    annotations: { 'confighash.dev/window': 'nightly' },
  });
  const run = (line, options?) => cluster.confighash(line.split(' '), options);
  const out = async (line) => (await run(line)).stdout;
  let scene, env;

  beforeAll(async () => {
    scene = await cluster.scene({ name: 'shop' });
    await scene.settled();
    await scene.put(secret('db', { a: '1' }), web, odd);
    await scene.kubectl([
      'create',
      'role',
      'reader',
      '--verb=get,list',
      '--resource=deployments,statefulsets,daemonsets',
    ]);
    await scene.kubectl(['create', 'rolebinding', 'reader', '--role=reader', '--group=readers']);
    const bin = join(cluster.plane.folder, 'bin');
    mkdirSync(bin);
    for (const name of ['confighash', 'kubectl-confighash', 'kubectl_complete-confighash'])
      symlinkSync(CONFIGHASH, join(bin, name));
    env = { PATH: bin + delimiter + process.env.PATH };
  });

  test('a workload that is created without its source gets an Event (8)', async () => {
    expect((await scene.event(odd, 'SourceMissing')).message).toContain('configmap/absent');
  });

  test.each(['status', 'release', 'doctor'])(
    '%s refuses a namespace that is not there (10a)',
    async (command) => {
      expect(await run(`${command} -n nope`)).toEqual({
        code: 2,
        stdout: '',
        stderr: 'error: there is no namespace nope\n',
      });
    },
  );

  test('flags go before or after the command (10b)', async () => {
    const lines = [
      '-n shop status -o name',
      '--namespace=shop -oname status',
      '-o name -A status',
      '-n shop --no-headers status -o name',
    ];
    for (const line of lines) expect(await out(line)).toBe('deployment/odd\ndeployment/web\n');
    expect((await run('-n status status')).stderr).toContain('no namespace status');
  });

  test('--as and --as-group choose the rights, and the JSON says what they left unchecked (10c)', async () => {
    const verified = async (flags) =>
      JSON.parse(await out(`status deploy/web -n shop -ojson${flags}`)).items[0].verified;
    expect([
      await verified(''),
      await verified(' --as guest --as-group other --as-group readers'),
    ]).toEqual([true, false]);
    expect(await run('status -n shop --as guest')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('"guest" cannot list'),
    });
  });

  test('why and doctor name an annotation that cannot be used (10d)', async () => {
    for (const line of ['why deploy/odd -n shop', 'doctor -n shop'])
      expect(await out(line)).toContain('confighash.dev/window: "nightly"');
  });

  test('-l, --no-headers and each format', async () => {
    expect(await out('status -n shop -l tier=front --no-headers -owide')).toMatch(
      new RegExp(`^deployment/web .* ${stampOf(await scene.get(web))} +secret/db\\n$`),
    );
    for (const line of ['status', 'why secret/db', 'why deploy/web', 'history deploy/web']) {
      expect(parse(await out(`${line} -n shop -oyaml`), { version: '1.1' })).toEqual(
        JSON.parse(await out(`${line} -n shop -ojson`)),
      );
    }
    expect(await run('wait -A -l tier=front --timeout=0s')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/deployment\/web in shop: .*rolling/),
    });
    expect(await run('wait -n shop -l tier=typo')).toMatchObject({ code: 2 });
  });

  test('a terminal gets colour, unless NO_COLOR is set', async () => {
    const onTerminal = async (more) =>
      (
        await cluster.plane.run(
          'script',
          ['-qec', 'env -u CI -u FORCE_COLOR confighash status -n shop', '/dev/null'],
          { env: { ...env, TERM: 'xterm', ...more } },
        )
      ).stdout;
    expect(await onTerminal({})).toContain('\x1b[31mmissing\x1b[39m');
    expect(await onTerminal({ NO_COLOR: '1' })).toMatch(/deployment\/odd +missing/);
  });

  test('version gives both, and the client’s even without a server', async () => {
    expect(JSON.parse(await out('version -ojson'))).toEqual({ client: VERSION, server: VERSION });
    expect(await run('version --confighash-namespace shop')).toMatchObject({
      code: 2,
      stdout: `Client:   ${VERSION}\n`,
    });
  });

  test("each command's help has examples, and they use only its flags", async () => {
    const commands = (await out('__complete ')).split('\n').slice(0, -2);
    expect(commands).toContain('rollback');
    for (const command of commands) {
      const [usage, examples] = (await out(`${command} --help`)).split('Examples:');
      expect(examples).toContain(`confighash ${command}`);
      for (const flag of examples.match(/ --?[a-z][-a-z]*/g) ?? []) expect(usage).toContain(flag);
    }
  });

  test('bash and kubectl complete commands, flags, values and names', async () => {
    const inBash = async (...words) => {
      const script =
        'source <(confighash completion bash); COMP_WORDS=(confighash "$@"); COMP_CWORD=$#; _confighash; echo "${COMPREPLY[@]}"';
      return (
        await cluster.plane.run('bash', ['-c', script, 'bash', ...words], { env })
      ).stdout.trim();
    };
    const answers = await Promise.all([
      inBash('sta'),
      inBash('plan', '--fa'),
      inBash('status', '-o', 'y'),
      inBash('-n', 'sh'),
      inBash('-n', 'shop', 'why', 'deploy/w'),
      inBash('why', '-n', 'shop', 'se'),
    ]);
    expect(answers).toEqual([
      'status stamp',
      '--fail-on',
      'yaml',
      'shop',
      'deploy/web',
      'secret/db',
    ]);
    expect(
      (await cluster.plane.kubectl(['__complete', 'confighash', 'roll'], { env })).stdout,
    ).toBe('roll\nrollback\n:4\n');
  });

  test("doctor's advice holds a namespace before it enables it, in the cluster that was examined", async () => {
    const old = await cluster.scene({ enabled: false, name: 'old' });
    await old.put(
      workload('Deployment', 'web', { annotations: { 'reloader.stakater.com/auto': 'true' } }),
    );
    const kubeconfig = cluster.plane.write(
      "it's mine",
      readFileSync(cluster.plane.kubeconfig, 'utf8'),
    );
    const { items } = JSON.parse(
      (await cluster.confighash(['doctor', '-n', 'old', '-ojson', '--kubeconfig', kubeconfig]))
        .stdout,
    );
    const [fix, ...others] = new Set(
      items.filter(({ message }) => /not enabled/.test(message)).map((item) => item.fix),
    );
    expect([fix, others]).toEqual([expect.stringMatching(/hold=true && .*enabled=true/), []]);
    await mustRun('bash', ['-c', fix], {
      env: {
        PATH: join(cluster.plane.binaries.kubectl, '..') + delimiter + process.env.PATH,
        KUBECONFIG: '/dev/null',
      },
    });
    expect((await old.patchNamespace({})).metadata).toMatchObject({
      annotations: { 'confighash.dev/hold': 'true' },
      labels: { 'confighash.dev/enabled': 'true' },
    });
  });

  test('the krew archive is what its manifest says, and runs by itself', async () => {
    const folder = join(cluster.plane.folder, 'krew');
    await mustRun(process.execPath, [
      '--import=tsx',
      'dev/krew.ts',
      folder,
      'https://example.com',
      'https://example.com/v1',
    ]);
    const [{ uri, sha256, bin }] = parse(readFileSync(join(folder, 'confighash.yaml'), 'utf8')).spec
      .platforms;
    const archive = join(folder, uri.split('/').at(-1));
    expect(createHash('sha256').update(readFileSync(archive)).digest('hex')).toBe(sha256);
    await mustRun('tar', ['-xzf', archive, '-C', folder]);
    expect(
      (await cluster.plane.run(join(folder, bin), ['status', '-A', '-oname'])).stdout,
    ).toContain('deployment/odd');
  });
});
