// A notice tells people how one change went, over all the workloads that read it.
import { formatTime } from '../base/duration.js';
import type { Channel } from '../policy/policy.js';
import type { NotifyFormat } from '../policy/spec.js';
import type { SourceChange } from '../status/history.js';
import { describeChange, listSome } from './lists.js';
import { describeUrgency } from './waiting.js';

/** It has names only, but for a person's reason. Workloads are given as `shop/deployment/web`. */
export interface Notice {
  outcome: 'finished' | 'failed' | 'halted' | 'rolled-back';
  sources: SourceChange[];
  followed: string[];
  failed: string[];
  rolledBack: string[];
  halted: string[];
  /** Held, paused, outside their window or the like. */
  waiting: string[];
  /** The policy whose fleet the change is in. `sources` then has one of the copies. */
  fleet?: string;
  /** What was given to `confighash roll` as the reason. */
  reasons?: string[];
}

/** A policy's channel, with the namespace that its Secret is in. */
export type TeamChannel = Channel & { namespace: string };

/** Slack takes 3,000 characters in a block, and the others more. */
const MAX_LENGTH = 2500;
const MAX_SOURCES = 10;

export function describeNotice({
  outcome,
  sources,
  fleet,
  reasons = [],
  ...groups
}: Notice): string[] {
  const headline = {
    finished: 'has been rolled out',
    failed: 'has failed',
    halted: 'has failed, and is halted',
    'rolled-back': 'was rolled back',
  }[outcome];
  const count = (names: string[], what: string) =>
    names.length > 0
      ? `${names.length} ${names.length === 1 ? 'workload' : 'workloads'} ${what}: ${listSome(names)}`
      : [];
  const namespaces = [...new Set(sources.map(({ namespace }) => namespace))];
  const lines = [
    `A config change in ${fleet ? `the fleet of ${fleet}` : namespaces.join(', ')} ${headline}`,
    reasons.map(describeUrgency),
    count(groups.failed, 'failed'),
    count(groups.rolledBack, 'rolled back'),
    count(groups.halted, 'halted'),
    count(groups.followed, 'followed'),
    count(groups.waiting, 'still to follow'),
    sources.slice(0, MAX_SOURCES).map((source) => `Changed: ${describeChange(source)}`),
  ];
  return lines.flat().join('\n').slice(0, MAX_LENGTH).split('\n');
}

const escaped = (text: string) =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** The request that posts a notice. A field manager's name is free text, so none of it may act as markup. */
export function formatNotice(
  notice: Notice,
  format: NotifyFormat,
  { id, now }: { id: string; now: number },
): { contentType: string; body: object } {
  const lines = describeNotice(notice);
  const contentType = 'application/json';
  switch (format) {
    case 'slack':
      return {
        contentType,
        body: { text: escaped(lines.join('\n')), mrkdwn: false, unfurl_links: false },
      };
    case 'teams': {
      // A TextBlock would read Markdown, and a TextRun doesn't.
      const body = lines.map((text) => ({
        type: 'RichTextBlock',
        inlines: [{ type: 'TextRun', text }],
      }));
      const content = {
        $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
        type: 'AdaptiveCard',
        version: '1.2',
        body,
      };
      return {
        contentType,
        body: {
          type: 'message',
          attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', content }],
        },
      };
    }
    case 'gchat': {
      // A message's own text has no way to escape a mention, and a card's is HTML.
      const widgets = [{ textParagraph: { text: lines.map(escaped).join('<br>') } }];
      return {
        contentType,
        body: { cardsV2: [{ cardId: 'change', card: { sections: [{ widgets }] } }] },
      };
    }
    case 'json': {
      const envelope = {
        specversion: '1.0',
        id,
        source: 'confighash',
        type: `dev.confighash.change.${notice.outcome}`,
        time: formatTime(now),
      };
      return {
        contentType: 'application/cloudevents+json',
        body: {
          ...envelope,
          datacontenttype: contentType,
          data: { ...notice, text: lines.join('\n') },
        },
      };
    }
  }
}
