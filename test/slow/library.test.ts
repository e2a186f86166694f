import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { mustRun, run } from '../../dev/cluster/process.js';
import { manifestHash } from '../../src/drift/manifest-hash.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { configMap, reading, stampOf, workload } from '../support/objects.js';

/** A project with the built package and its dependencies installed, and no @types. */
const project = mkdtempSync(join(tmpdir(), 'confighash-library-'));
const node = (...args) => mustRun(process.execPath, args, { cwd: project });

beforeAll(() => {
  const installed = join(project, 'node_modules/confighash');
  mkdirSync(installed, { recursive: true });
  for (const name of ['package.json', 'dist'])
    cpSync(name, join(installed, name), { recursive: true });
  const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  for (const name of Object.keys(dependencies)) {
    const link = join(project, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(resolve('node_modules', name), link);
  }
  writeFileSync(join(project, 'package.json'), '{"type": "module"}');
});
afterAll(() => rmSync(project, { recursive: true, force: true }));

function compile(name, source) {
  writeFileSync(join(project, `${name}.ts`), source);
  const flags = ['--strict', '--module', 'nodenext', '--target', 'es2022', '--lib', 'es2022'];
  return run(
    process.execPath,
    [resolve('node_modules/typescript/bin/tsc'), ...flags, `${name}.ts`],
    { cwd: project },
  );
}

const example = /```ts\n(.*?)```/s.exec(readFileSync('docs/reference/library.md', 'utf8'))[1];

describe('the built package', () => {
  test('exports four functions', async () => {
    const { stdout } = await node(
      '--input-type=module',
      '-e',
      "console.log(Object.keys(await import('confighash')).join())",
    );
    expect(stdout).toBe('compare,configStamp,findReferences,manifestHash\n');
  });

  test('has types that catch a mistake', async () => {
    const { stdout } = await compile(
      'mistake',
      `import { compare, type CompareOptions, type KeyUse, type Reference, type StampOptions, type Verdict } from 'confighash';
      export type All = [CompareOptions, KeyUse, Reference, StampOptions, Verdict];
      export const state: 'fine' = compare({}, undefined, { openapi: {} }).state;`,
    );
    expect(stdout.match(/error TS\d+/g)).toEqual(['error TS2322']);
  });
});

needs('control-plane')("the manual's example", () => {
  const cluster = useCluster({ controllers: false });

  test('compiles, and gives what the command gives', async () => {
    const { plane } = cluster;
    expect(await compile('example', example)).toMatchObject({ code: 0, stdout: '' });
    const key = 'k'.repeat(32);
    const [app, config] = [
      workload('Deployment', 'web', reading('configmap/app')),
      configMap('app', { a: '1' }),
    ];
    const flags = ['--config-hash', '--key-file', plane.write('key', key), '-n', 'default'];
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [app, config] });
    const { stdout: stamped } = await cluster.confighash(['stamp', '-f', '-', ...flags], { input });
    await plane.kubectl(['apply', '--server-side', '--field-manager=my-operator', '-f', '-'], {
      input: stamped,
    });
    await plane.kubectl(['set', 'image', 'deployment/web', 'app=app:2']);

    const live = await plane.client.get('/apis/apps/v1/namespaces/default/deployments/web');
    const openapi = await plane.client.get('/openapi/v3/apis/apps/v1');
    writeFileSync(join(project, 'input.json'), JSON.stringify([app, [config], live, openapi]));
    const { stdout } = await node(
      '--input-type=module',
      '-e',
      `import { readFileSync } from 'node:fs';
      import { inspect } from './example.js';
      console.log(JSON.stringify(inspect(...JSON.parse(readFileSync('input.json')), Buffer.from('${key}'))));`,
    );
    expect(JSON.parse(stdout)).toEqual({
      sources: ['configmap/app'],
      stamp: stampOf(live),
      hash: manifestHash(app),
      verdict: { state: 'drifted', paths: ['spec.template.spec.containers[name=app].image'] },
    });
  });
});
