// A chart that calls `htpasswd` or `bcrypt` renders another hash of the same password each time.
import { at, entriesOf } from '../../base/json.js';
import type { SourceObject } from '../../base/objects.js';
import { nameOf } from '../../kinds/names.js';
import { listSome } from '../../reporting/lists.js';
import { valueFields } from '../../sources/kinds.js';
import type { SourceAddress } from '../../sources/source.js';

/** bcrypt, Argon2, scrypt, PBKDF2 and the hashes of crypt(3), all of which hold a random salt. */
const SALTED = /\$(?:2[abxy]?|[156y]|apr1|argon2\w+|scrypt|pbkdf2[-\w]*)\$[\w$./+=,]{16,}/g;

/** The note on keys in which nothing changes but such a hash. */
export function describeSalted(
  address: SourceAddress,
  live: SourceObject | undefined,
  after: SourceObject | undefined,
): string[] {
  const keys = valueFields(address.kind).flatMap(([field, encoding]) =>
    entriesOf(after?.[field]).flatMap(([key, value]) => {
      const [old, next] = [at(live, field, key), value].map((each) =>
        typeof each === 'string' ? Buffer.from(each, encoding).toString() : '',
      );
      return old && old !== next && old.replace(SALTED, '$') === next?.replace(SALTED, '$')
        ? key
        : [];
    }),
  );
  if (keys.length === 0) return [];
  return [
    `only a salted hash changes in ${nameOf(address)} (${listSome(keys)}) in ${address.namespace}; if it is made anew at each render, every release rolls its readers`,
  ];
}
