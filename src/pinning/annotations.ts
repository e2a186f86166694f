import { quote, readSwitch, type Warn } from '../base/annotations.js';
import { ON_FAILURE, PIN } from '../base/names.js';
import type { Strings } from '../base/objects.js';
import { allowsPinning, type Settings } from '../base/settings.js';

/** What a workload asks of pinning, or else its namespace. */
export interface PinWishes {
  pin: boolean;
  rollsBack: boolean;
}

export function readPinWishes(
  own: Strings,
  namespace: Strings,
  settings: Settings,
  warn: Warn,
): PinWishes {
  const pin = readSwitch(own, namespace, PIN, warn);
  const onFailure = [own, namespace]
    .map((from) => from[ON_FAILURE])
    .find((value) => {
      const isKnown = value === 'rollback' || value === 'none';
      if (value !== undefined && !isKnown)
        warn(`${ON_FAILURE}: ${quote(value)} is neither "rollback" nor "none"`);
      return isKnown;
    });
  const isAllowed = allowsPinning(settings);
  if (pin && !isAllowed) warn(`${PIN} has no effect, since the server runs without --pinning`);
  if (!pin && own[ON_FAILURE] === 'rollback') warn(`${ON_FAILURE} has no effect without ${PIN}`);
  return { pin: pin && isAllowed, rollsBack: onFailure === 'rollback' && isAllowed };
}
