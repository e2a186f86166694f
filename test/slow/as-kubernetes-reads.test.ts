import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import pMap from 'p-map';
import { parseQuantity } from '../../src/base/quantity.js';
import { hasStatus } from '../../src/kube/client/errors.js';
import { parseDocuments } from '../../src/manifests/documents.js';
import { plainScalar, yamlValue } from '../drift/yaml.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';

const seed = 5;
const HEAD = 'apiVersion: example.test/v1\nkind: Widget\nmetadata:\n  name: a\n';
const parse = async (text) => parseDocuments({ name: 'in.yaml', text }).map(({ value }) => value);

needs('control-plane')('input is read as Kubernetes reads it', () => {
  const cluster = useCluster({ controllers: false });

  async function expectSameSpecs(bodies) {
    const input = bodies.map((body) => `${HEAD}spec:${body}`).join('---\n');
    const args = ['annotate', '--local', '-f', '-', '-o', 'json', 'a=b'];
    const { stdout } = await cluster.plane.kubectl(args, { input });
    // Through JSON, in which -0 is 0.
    const specs = (objects) =>
      JSON.parse(JSON.stringify(objects.map(({ spec }, index) => [bodies[index], spec])));
    const theirs = await parse(stdout);
    expect(specs(await parse(input))).toEqual(specs(theirs));
    expect(theirs).toHaveLength(bodies.length);
  }

  test('unquoted scalars, as values and as keys, by kubectl', async () => {
    const scalars = [...new Set(fc.sample(plainScalar, { seed, numRuns: 3000 }))];
    const keys = scalars.filter((text) => !/^(?:~|null|Null)$/.test(text));
    await expectSameSpecs([
      ...scalars.map((text) => ` ${text}\n`),
      ...keys.map((text) => `\n  ${text}: a\n`),
    ]);
  });

  test('nested values, blocks, anchors, merges and tags, by kubectl', async () => {
    const generated = [];
    for (const body of fc.sample(yamlValue, { seed, numRuns: 1000 }).map((value) => value(''))) {
      if ((await parse(`spec:${body}`).catch(() => [])).length === 1) generated.push(body);
    }
    expect(generated.length).toBeGreaterThan(500);
    await expectSameSpecs([
      ...generated,
      '\n  a: &a {x: 1, z: 1}\n  b: &b {x: 2, w: 2}\n  c: {z: 3, <<: [*a, *b], w: 3}\n',
      ' [!!str 1, !!int "1", !!binary aGk=, "\\x41\\u00e9"]\n',
    ]);
  });

  test('quantities, by the API server', async () => {
    const number = fc.stringMatching(/^\+?\d{0,6}(\.\d{0,11})?$/);
    const suffix = fc.constantFrom(
      '',
      ...'numkKMGTPE',
      'Ki',
      'Mi',
      'Gi',
      'Ei',
      'mi',
      'e3',
      'E-2',
      'e+0',
      'e',
      ' ',
      ' m',
    );
    const texts = fc
      .sample(fc.tuple(number, suffix), { seed, numRuns: 400 })
      .map((parts) => parts.join(''));
    const stored = await pMap(
      texts,
      async (text) => {
        const spec = {
          containers: [{ name: 'a', image: 'a' }],
          volumes: [{ name: 'a', emptyDir: { sizeLimit: text } }],
        };
        const options = {
          query: { dryRun: 'All' },
          body: { metadata: { name: 'a' }, template: { spec } },
        };
        try {
          const { template } = await cluster.plane.client.request(
            'POST',
            '/api/v1/namespaces/default/podtemplates',
            options,
          );
          return template.spec.volumes[0].emptyDir.sizeLimit;
        } catch (error) {
          if (hasStatus(error, 400)) return undefined;
          throw error;
        }
      },
      { concurrency: 4 },
    );
    const amounts = (values) =>
      values.map((value, index) => `${texts[index]}: ${parseQuantity(value ?? '')}`);
    expect(amounts(texts)).toEqual(amounts(stored));
    expect(stored.filter((value, index) => value && value !== texts[index]).length).toBeGreaterThan(
      100,
    );
  });
});
