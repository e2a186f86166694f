import { mkdtempSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { mustRun, waitFor } from '../../dev/cluster/process.js';
import { ofKind, render } from '../support/chart.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { base64, keyOf, reading, recordOf, secret, workload } from '../support/objects.js';
import { postToWebhook, reviewOf } from '../support/reviews.js';

const MANUAL = readFileSync('docs/reference/operate.md', 'utf8');
const section = (title) => MANUAL.split('\n## ').find((text) => text.startsWith(`${title}\n`));
const all = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const firstColumn = (title) => all(section(title), /^\| `(\w+)`/gm).sort();

needs('control-plane', 'helm3')('operating it', () => {
  const cluster = useCluster({ serve: ['--compat=reloader'] });

  test('every series that an alert selects exists before anything has gone wrong', async () => {
    const objects = await render({
      policies: true,
      metrics: { prometheusRule: { enabled: true } },
    });
    const { rules } = ofKind(objects, 'PrometheusRule')[0].spec.groups[0];
    expect(rules.map(({ alert }) => alert).sort()).toEqual(firstColumn('Alerts'));
    const series = (await cluster.replica.metrics()).split('\n');
    for (const { expr } of rules) {
      const selectors = [
        ...expr.matchAll(
          /(confighash_\w+)\{job="confighash", namespace="confighash-system"(.*?)\}/g,
        ),
      ];
      expect(selectors.map(([, name]) => name)).toEqual(all(expr, /(confighash_\w+)/g));
      expect(selectors.length).toBeGreaterThan(0);
      for (const [, name, matcher] of selectors) {
        const [, label, values] = /(\w+)(?:=~?|!=)"(.*)"/.exec(matcher) ?? [];
        const patterns = values?.split('|').map((value) => `\\{.*${label}="${value}"`) ?? ['[ {]'];
        for (const wanted of patterns)
          expect(series).toContainEqual(expect.stringMatching(`^${name}${wanted}`));
      }
    }
  });

  test('the dashboard asks only for series and labels that exist', async () => {
    const [{ data }] = ofKind(
      await render({ metrics: { dashboard: { enabled: true } } }),
      'ConfigMap',
    );
    const queries = JSON.parse(data['confighash.json']).panels.flatMap(({ targets }) =>
      targets.map(({ expr }) => expr),
    );
    const exposed = await cluster.replica.metrics();
    expect(queries.length).toBeGreaterThan(8);
    for (const query of queries) {
      const [name] = /confighash_\w+/.exec(query);
      const label = /by \((\w+)\)|, (\w+)!?=/.exec(query)?.slice(1).join('');
      expect(exposed).toMatch(new RegExp(`^${name}${label ? `.*\\b${label}=` : '[ {]'}`, 'm'));
    }
  });

  test('the manual lists exactly the metrics that the server exposes', async () => {
    const exposed = all(await cluster.replica.metrics(), /^# TYPE confighash_(\w+)/gm);
    expect(firstColumn('Metrics')).toEqual(exposed.sort());
  });

  test("the manual's commands back up, replace and restore the key, and roll nothing", async () => {
    const { plane } = cluster;
    const scene = await cluster.scene();
    const web = workload('Deployment', 'web', reading('secret/db'));
    await scene.put(secret('db', { p: '1' }), web);
    const record = async () => JSON.stringify(recordOf(await scene.get(web)));
    const original = await record();

    const [backUp, generate, store] = all(section('The key'), /```sh\n([^`]+)```/g);
    const [backup, fresh] = [1, 2].map(() => mkdtempSync(join(plane.folder, 'key-')));
    const env = { ...plane.env, PATH: `${dirname(plane.binaries.kubectl)}:${process.env.PATH}` };
    await mustRun('sh', ['-ec', backUp], { env, cwd: backup });
    await mustRun('sh', ['-ec', generate + store], { env, cwd: fresh });
    await waitFor('a new record', async () => (await record()) !== original);
    await mustRun('sh', ['-ec', store], { env, cwd: backup });
    await waitFor('the old record', async () => (await record()) === original);
    await scene.settled();
    expect(await scene.rolls([web])).toEqual([0]);
  });

  test('a caller on the webhook port learns what the threat model says, and no value', async () => {
    const [enabled, other] = [await cluster.scene(), await cluster.scene({ enabled: false })];
    const value = 'planted-4c1d';
    for (const scene of [enabled, other]) await scene.put(secret('db', { p: value }));
    const ask = async ({ namespace }, options) => {
      const review = reviewOf(workload('Deployment', 'made-up', options), namespace);
      const { response } = (await postToWebhook(cluster.plane, cluster.replica, review)).body;
      return `${atob(response.patch ?? '')}${response.warnings ?? ''}`;
    };
    const key = (name) => ({ env: [keyOf('secret/db', name)] });
    const first = await ask(enabled, key('p'));
    expect(first).not.toMatch(new RegExp(`missing|${value}|${base64(value)}`));
    expect(await ask(enabled, key('q'))).toContain('missing');
    const annotations = { 'secret.reloader.stakater.com/reload': '.*' };
    expect(await ask(enabled, { annotations })).toContain('secret/db');
    expect([await ask(other, key('p')), await ask(other, key('q'))]).toEqual(['', '']);
    await enabled.put(secret('db', { p: 'changed' }));
    expect(await ask(enabled, key('p'))).not.toBe(first);
  });
});
