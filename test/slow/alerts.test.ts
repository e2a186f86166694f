// Runs the chart's alerts through Prometheus' own engine, on made-up series with a sample each minute.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { toolBinary } from '../../dev/cluster/binaries.js';
import { run } from '../../dev/cluster/process.js';
import { ofKind, render } from '../support/chart.js';
import { needs } from '../support/needs.js';

const OWN = 'job="confighash",namespace="confighash-system"';
const series = (name, labels, values) => ({
  series: `confighash_${name}{${OWN}${labels && ','}${labels}}`,
  values,
});
const trouble = (namespace, kind, values) =>
  series('workload_trouble_seconds', `workload_namespace="${namespace}",trouble="${kind}"`, values);

needs('helm3', 'promtool')('the alerts', () => {
  const folder = mkdtempSync(join(tmpdir(), 'alerts-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  /** `firing` gives, by minute, every alert that fires then: its name, and its `workload_namespace`. */
  async function check(byNamespace, inputs, firing) {
    const values = { policies: true, metrics: { byNamespace, prometheusRule: { enabled: true } } };
    const [{ spec }] = ofKind(await render(values), 'PrometheusRule');
    const sampleOf = (alert) => {
      const [name, namespace] = alert.split(' ');
      const team = namespace ? `,workload_namespace="${namespace}"` : '';
      return { labels: `{alertname="Confighash${name}"${team}}`, value: 1 };
    };
    const checks = Object.entries(firing).map(([minute, alerts]) => ({
      expr: 'group by (alertname, workload_namespace) (ALERTS{alertstate="firing"})',
      eval_time: `${minute}m`,
      exp_samples: alerts.map(sampleOf),
    }));
    const input_series = [series('leader', '', '1+0x700'), ...inputs];
    const tests = [{ interval: '1m', input_series, promql_expr_test: checks }];
    writeFileSync(join(folder, 'rules.yaml'), stringify(spec));
    writeFileSync(join(folder, 'test.yaml'), stringify({ rule_files: ['rules.yaml'], tests }));
    const args = ['test', 'rules', 'test.yaml'];
    const { code, stdout, stderr } = await run(toolBinary('promtool'), args, { cwd: folder });
    return code === 0 ? 'passed' : stdout + stderr;
  }

  test.each([
    [
      'a rollout that fails and halts nobody',
      [series('stale_pods', 'cause="failed"', '0+0x9 2+0x9 0+0x20')],
      { 9: [], 12: ['RolloutFailed'], 25: [] },
    ],
    [
      'a rollback',
      [series('refusing_workloads', '', '0+0x9 1+0x9 0+0x20')],
      { 9: [], 12: ['ConfigRolledBack'], 25: [] },
    ],
    [
      'a wait of ten hours for a window, and then a rollout of five minutes',
      [
        series('rolls_waiting', 'reason="window"', '1+0x600 0+0x60'),
        series('stale_seconds', 'cause="waiting"', '0+60x600 0+0x60'),
        series('stale_seconds', 'cause="rolling"', '0+0x600 36000+60x5 0+0x55'),
      ],
      { 120: [], 600: [], 605: [], 620: [] },
    ],
    [
      'a rollout that is paused for good',
      [series('stale_seconds', 'cause="stalled"', '0+60x120')],
      { 55: [], 65: ['PodsStale'] },
    ],
    [
      'a queue that does not move',
      [series('rolls_waiting', 'reason="queue"', '3+0x120')],
      { 55: [], 65: ['QueueStuck'] },
    ],
    [
      'a roll that waits for the policies',
      [series('rolls_waiting', 'reason="policy"', '0+0x9 1+0x9')],
      { 9: [], 12: ['PoliciesUnreadable'] },
    ],
  ])('%s', async (_title, inputs, firing) => {
    expect(await check(false, inputs, firing)).toBe('passed');
  });

  test('by namespace, each team gets its own', async () => {
    const inputs = [
      trouble('shop', 'failed', '0+60x90'),
      trouble('shop', 'halted', '0+60x90'),
      trouble('lab', 'rolled-back', '0+60x10 stale'),
      trouble('lab', 'flapping', '0+60x10 stale'),
      trouble('data', 'stale', '600+60x90'),
    ];
    const shop = ['RolloutFailed shop', 'RolloutHalted shop'];
    const firing = {
      5: [...shop, 'ConfigRolledBack lab', 'WorkloadFlapping lab'],
      20: shop,
      60: [...shop, 'PodsStale data'],
    };
    expect(await check(true, inputs, firing)).toBe('passed');
    expect(await check(true, inputs, { 20: [] })).toContain('FAILED');
  });
});
