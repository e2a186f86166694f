import { isObjectName } from '../../stamping/names.js';
import type { WorkloadKind } from '../../stamping/objects.js';
import type { SourceKind } from '../../stamping/source.js';
import { UserError } from '../../support/errors.js';

const KINDS: [RegExp, WorkloadKind | SourceKind][] = [
  [/^(deploy|deployments?)(\.apps)?$/i, 'Deployment'],
  [/^(sts|statefulsets?)(\.apps)?$/i, 'StatefulSet'],
  [/^(ds|daemonsets?)(\.apps)?$/i, 'DaemonSet'],
  [/^(cm|configmaps?)$/i, 'configmap'],
  [/^secrets?$/i, 'secret'],
];

/** Reads `KIND/NAME`, with kubectl's spellings of the kind. */
export function parseTarget(text: string): { kind: WorkloadKind | SourceKind; name: string } {
  const [type = '', name = '', ...rest] = text.split('/');
  const kind = KINDS.find(([pattern]) => pattern.test(type))?.[1];
  if (kind && isObjectName(name) && rest.length === 0) return { kind, name };
  throw new UserError(`"${text}" is not KIND/NAME, such as deploy/web, sts/db or ds/agent`);
}

export const nameOf = ({ kind, name }: { kind: string; name: string }) =>
  `${kind.toLowerCase()}/${name}`;
