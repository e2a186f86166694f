import { expect, test } from '@jest/globals';
import { HOLD, ON_FAILURE, PIN } from '../../src/base/names.js';
import { describeNotice, formatNotice } from '../../src/reporting/notice.js';
import { alike, story } from '../support/story.js';

/** The notices since it was last asked, each as its outcome and the names in each group. */
const told = (sim) =>
  sim.notices.splice(0).map(({ outcome, sources, ...groups }) => {
    const named = Object.entries(groups).flatMap(([group, names]) =>
      names.length > 0 ? `${group}=${names.map((name) => name.at(-1)).join('')}` : [],
    );
    return [outcome, sources.map(({ name }) => name).join('+'), ...named].join(' ');
  });

test('a release of two sources is told once, when the last workload is done, by whichever leader sees that', async () => {
  const sim = await story(alike('ab', 'secret/db configmap/app'));
  sim.set('secret/db', { x: '1' });
  await sim.change('configmap/app', { x: '1' });
  await sim.complete('a');
  expect(told(sim)).toEqual([]);
  await sim.complete('b');
  expect(told(sim)).toEqual(['finished app+db followed=ab']);

  await sim.change('secret/db', { x: '2' });
  await sim.complete('a');
  await sim.failOver();
  await sim.complete('b');
  await sim.failOver();
  expect(told(sim)).toEqual(['finished db followed=ab']);
});

test('a canary that completes while there is no leader, or after it has failed, still ends in a notice', async () => {
  const sim = await story(alike('ab'));
  await sim.change('secret/db', { x: '1' });
  sim.stop();
  await sim.complete('a');
  await sim.failOver();
  await sim.complete('b');
  expect(told(sim)).toEqual(['finished db followed=ab']);

  await sim.change('secret/db', { x: '2' });
  await sim.fail('a');
  for (const name of 'ab') await sim.complete(name);
  expect(told(sim)).toEqual(['halted db failed=a halted=b', 'finished db followed=ab']);
});

test('a halt is told once, and so is the fix', async () => {
  const sim = await story(alike('abc'));
  await sim.change('secret/db', { x: 'bad' });
  await sim.fail('a');
  await sim.failOver();
  expect(told(sim)).toEqual(['halted db failed=a halted=bc']);
  await sim.change('secret/db', { x: '1' });
  for (const name of 'abc') await sim.complete(name);
  expect(told(sim)).toEqual(['finished db followed=abc']);
});

test('a failure and its rollback are one notice', async () => {
  const sim = await story(
    alike('ab', 'configmap/app', { annotations: { [PIN]: 'true', [ON_FAILURE]: 'rollback' } }),
    { pinning: ['configmaps'] },
  );
  await sim.change('configmap/app', { x: 'bad' });
  await sim.fail('a');
  await sim.complete('a');
  expect(told(sim)).toEqual(['rolled-back app rolledBack=a halted=b']);
});

test('a held workload is named as still to follow, and its later roll is no news', async () => {
  const sim = await story({
    ...alike('a'),
    ...alike('h', 'secret/db', { annotations: { [HOLD]: 'true' } }),
  });
  await sim.change('secret/db', { x: '1' });
  await sim.complete('a');
  expect(told(sim)).toEqual(['finished db followed=a waiting=h']);
  await sim.failOver();
  sim.annotate('h', { [HOLD]: undefined });
  expect(await sim.after()).toBe('h');
  await sim.complete('h');
  expect(told(sim)).toEqual([]);
});

const source = {
  kind: 'secret',
  namespace: 'shop',
  name: 'db',
  keys: ['_a_'],
  moreKeys: false,
  managers: ['<!channel> <users/all> [a](b) & *c*'],
};
const notice = {
  outcome: 'finished',
  sources: [source],
  followed: ['shop/deployment/web'],
  failed: [],
  rolledBack: [],
  halted: [],
  waiting: [],
};
const bodyFor = (format) => formatNotice(notice, format, { id: 'id', now: 0 }).body;

test("names stay text in each service's markup", () => {
  const escaped = 'secret/db (_a_) by &lt;!channel&gt; &lt;users/all&gt; [a](b) &amp; *c*';
  expect(bodyFor('slack')).toMatchObject({ text: expect.stringContaining(escaped), mrkdwn: false });
  expect(bodyFor('gchat')).toEqual({
    cardsV2: [
      {
        cardId: 'change',
        card: {
          sections: [{ widgets: [{ textParagraph: { text: expect.stringContaining(escaped) } }] }],
        },
      },
    ],
  });
  expect(bodyFor('teams').attachments[0].content.body.at(-1)).toEqual({
    type: 'RichTextBlock',
    inlines: [{ type: 'TextRun', text: `Changed: secret/db (_a_) by ${source.managers[0]}` }],
  });
});

test('a notice of a very large change fits every service', () => {
  const many = (item) => Array(1000).fill(item);
  const lines = describeNotice({
    ...notice,
    followed: many('x'.repeat(300)),
    sources: many({ ...source, keys: many('key') }),
  });
  expect(lines[1]).toMatch(/^1000 workloads followed/);
  expect(lines.join('\n').length).toBeLessThan(3000);
});
