import type { SourceChange } from '../status/history.js';

/** Such as `web-0, web-1, web-2 and 7 more`. */
export function listSome(names: readonly string[], max = 3): string {
  const more = names.length > max ? ` and ${names.length - max} more` : '';
  return names.slice(0, max).join(', ') + more;
}

/** Such as `secret/db (user, password)`. */
export const withKeys = (id: string, keys: readonly string[]) =>
  keys.length > 0 ? `${id} (${keys.join(', ')})` : id;

/** Such as `secret/db (password) by helm`. */
export function describeChange({
  kind,
  name,
  keys,
  moreKeys,
  managers,
  change,
}: SourceChange): string {
  const named = [
    keys.join(', '),
    moreKeys && (keys.length > 0 ? 'others' : 'a removed key'),
  ].filter(Boolean);
  return [
    `${kind}/${name}`,
    ...(named.length > 0 ? [`(${named.join(' and ')})`] : []),
    ...(managers.length > 0 ? [`by ${managers.join(', ')}`] : []),
    ...(change ? [`as change ${change}`] : []),
  ].join(' ');
}
