// The fixtures are what the first release stored and offered. Never edit one to make a test pass.
import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { waitFor } from '../../dev/cluster/process.js';
import { registerConfighash } from '../../dev/cluster/registration.js';
import { OWN_NAMESPACE } from '../../dev/cluster/replica.js';
import { useCluster } from '../support/cluster.js';
import { Caller } from '../support/hash-api.js';
import { needs } from '../support/needs.js';
import { secret } from '../support/objects.js';

const fixture = (name) => JSON.parse(readFileSync(`test/fixtures/${name}.json`, 'utf8'));
const { key, objects } = fixture('format-1');
const apps = objects.filter(({ spec }) => spec);
const named = (name) => apps.find(({ metadata }) => metadata.name === name);

needs('control-plane')('an upgrade from the first release', () => {
  const cluster = useCluster({ controllers: false });
  let scene;

  const setStatus = async (app, status) => {
    const observedGeneration = (await scene.get(app)).metadata.generation;
    await scene.patch(app, { status: { ...status, observedGeneration } }, '/status');
  };
  async function rolled() {
    await scene.settled();
    const rolls = await scene.rolls(apps);
    return apps.flatMap(({ metadata }, index) => Array(rolls[index]).fill(metadata.name)).join(' ');
  }

  beforeAll(async () => {
    const own = await cluster.scene({ enabled: false, name: OWN_NAMESPACE });
    await own.put(secret('confighash-key', { key: Buffer.from(key, 'base64') }));
    scene = await cluster.scene({ name: 'shop' });
    await scene.put(...objects.map((object) => ({ ...object, status: undefined })));
    for (const app of apps) await setStatus(app, app.status);
    await cluster.restart(['--max-concurrent-rollouts=2']);
    await registerConfighash(cluster.plane, cluster.replica);
  });

  test('writes to no workload, and shows the roll that is held and the wave that is halted', async () => {
    expect([await rolled(), cluster.writes(scene)]).toEqual(['', []]);
    const { items } = JSON.parse(
      (await cluster.confighash(['status', '-n', 'shop', '-ojson'])).stdout,
    );
    expect(items.filter(({ state }) => state !== 'current')).toMatchObject([
      { name: 'held', reason: 'confighash.dev/hold is set' },
      { name: 'missing', state: 'missing' },
      { name: 'wave-b', reason: expect.stringContaining('deployment/wave-a failed') },
      { name: 'wave-c', reason: expect.stringContaining('deployment/wave-a failed') },
    ]);
  });

  test('loses nothing that is owed', async () => {
    await scene.annotate(named('held'), { 'confighash.dev/hold': null });
    expect(await rolled()).toBe('held');
    await scene.put(secret('shared', { p: 'fixed' }));
    expect(await rolled()).toBe('held wave-a');
    for (const name of ['held', 'wave-a']) await setStatus(named(name), named('adopted').status);
    await waitFor('the wave', async () => (await rolled()) === 'held wave-a wave-b wave-c');
  });

  test('keeps every export, flag, route, chart value and metric', async () => {
    const surface = fixture('surface');
    expect(Object.keys(await import('../../src/index.js'))).toEqual(
      expect.arrayContaining(surface.exports),
    );
    for (const [command, flags] of Object.entries(surface.flags)) {
      const { stdout } = await cluster.confighash([command, '--help']);
      expect(stdout.split(/[ ,\n]+/)).toEqual(expect.arrayContaining(flags.split(' ')));
    }
    const { body } = await (await Caller.create(cluster)).ask('/v1/openapi.json');
    expect(Object.keys(body.paths)).toEqual(expect.arrayContaining(surface.routes));
    const values = parse(readFileSync('charts/confighash/values.yaml', 'utf8'));
    for (const path of surface.values) expect(values).toHaveProperty(path);
    const metrics = await cluster.replica.metrics();
    for (const metric of surface.metrics) expect(metrics).toContain(`# TYPE ${metric}\n`);
  });
});
