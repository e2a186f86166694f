import { at } from './json.js';
import type { Strings } from './objects.js';

const NAME = String.raw`[\w./-]+`;
const TERM = new RegExp(
  String.raw`\s*(?:(!?)\s*(${NAME})\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([\w.,\s-]*)\))?)\s*(?:,(?!$)|$)`,
  'gy',
);

/** A selector as an object has it, such as `{ matchLabels: { tier: 'api' } }`. */
export interface LabelSelector {
  matchLabels?: Strings;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** An absent or empty selector selects everything. */
export function selects(selector: LabelSelector | undefined, labels: Strings | undefined): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector ?? {};
  return (
    Object.entries(matchLabels).every(([key, value]) => at(labels, key) === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const has = at(labels, key);
      const isIn = operator.endsWith('In')
        ? values?.some((each) => each === has)
        : has !== undefined;
      return (isIn === true) === (operator === 'In' || operator === 'Exists');
    })
  );
}

/** Compiles a label selector, such as `app=web,tier in (a, b),!canary`. Undefined if invalid. */
export function compileSelector(
  text: string,
): ((labels: Strings | undefined) => boolean) | undefined {
  const terms = text.length <= 4096 ? [...text.trim().replace(/\s+/g, ' ').matchAll(TERM)] : [];
  const isWhole = terms.length > 0 && !terms.at(-1)?.[0].endsWith(',');
  if (!isWhole || terms.some(([, not, , sign, , set]) => not && (sign ?? set))) return undefined;
  return (labels) =>
    terms.every(([, not, key = '', sign, value = '', set, list = value]) => {
      const has = at(labels, key);
      const isIn =
        (sign ?? set) ? list.split(',').some((each) => each.trim() === has) : has !== undefined;
      return isIn !== (not === '!' || sign === '!=' || set === 'notin');
    });
}
