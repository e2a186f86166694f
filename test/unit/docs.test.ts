import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Command } from 'commander';
import { register } from '../../src/cli/serve.js';

const PAGES = [
  'README.md',
  ...readdirSync('docs', { recursive: true }).map((name) => join('docs', name)),
].filter((name) => name.endsWith('.md'));
const read = (page) => readFileSync(page, 'utf8');
const anchorsIn = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a file and a heading', () => {
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(
      ([link, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return existsSync(target) && (!anchor || anchorsIn(target).includes(anchor))
          ? []
          : `${page}: ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
});

test('the reference has every flag of serve', () => {
  const program = new Command();
  register(program);
  const page = read('docs/reference/annotations-and-flags.md');
  expect(
    program.commands[0].options
      .map(({ long }) => long)
      .filter((flag) => !page.includes(`\`${flag}\``)),
  ).toEqual([]);
});
