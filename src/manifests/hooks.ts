import { at } from '../base/json.js';

const listIn = (object: object, annotation: string) => {
  const text = at(object, 'metadata', 'annotations', annotation);
  return typeof text === 'string' ? text.split(',').map((each) => each.trim().toLowerCase()) : [];
};

/** When Helm makes a hook as it installs or upgrades. Undefined for any other hook, such as a test. */
export function deployHookOf(object: object) {
  const events = listIn(object, 'helm.sh/hook');
  const runsOn = (action: string) =>
    ['pre', 'post'].some((when) => events.includes(`${when}-${action}`));
  if (!runsOn('install') && !runsOn('upgrade')) return undefined;
  return {
    runsOnUpgrade: runsOn('upgrade'),
    /** Helm deletes it again once it has run. */
    isTemporary: listIn(object, 'helm.sh/hook-delete-policy').includes('hook-succeeded'),
  };
}
