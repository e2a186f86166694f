import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';

const files = readdirSync('src', { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => join('src', name));

const importsOf = (file) =>
  [...readFileSync(file, 'utf8').matchAll(/(?:from |import\()'(\.[^']*)\.js'/g)].map(([, path]) =>
    join(dirname(file), `${path}.ts`),
  );

// ESLint keeps imports between folders pointing one way. This covers those inside a folder.
test('no file imports itself, by way of others or of types', () => {
  const cycles = [];
  const done = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(' > '));
    else if (!done.has(file)) for (const next of importsOf(file)) visit(next, [...path, file]);
    done.add(file);
  };
  for (const file of files) visit(file, []);
  expect(done.size).toBeGreaterThan(100);
  expect(cycles).toEqual([]);
});

test('the workload kinds are spelled out only in their table', () => {
  const spelled = files.filter((file) =>
    /['"`](?:StatefulSet|DaemonSet|statefulsets|daemonsets|apps\/v1)['"`]/.test(
      readFileSync(file, 'utf8'),
    ),
  );
  expect(spelled).toEqual(['src/kinds/table.ts']);
});
