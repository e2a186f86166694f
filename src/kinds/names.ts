import { UserError } from '../base/errors.js';
import { isObjectName } from '../base/names.js';
import { ALL_SOURCE_KINDS, SOURCE_TABLE, type SourceKind } from '../sources/kinds.js';
import { groupOf, isWorkloadKind, knownKinds, workloadRow, type WorkloadKind } from './table.js';

export type Kind = WorkloadKind | SourceKind;

const allKinds = (): Kind[] => [...ALL_SOURCE_KINDS, ...knownKinds()];

export const rowOf = (kind: Kind) =>
  isWorkloadKind(kind) ? workloadRow(kind) : SOURCE_TABLE[kind];

/** The kind that kubectl would take `deploy`, `Deployment` or `deployments.apps` for. */
export function kindNamed(text: string): Kind | undefined {
  return allKinds().find((kind) => {
    const row = rowOf(kind);
    const group = groupOf(row);
    return [kind.toLowerCase(), row.resource, ...row.shortNames].some((name) =>
      [name, group && `${name}.${group}`].filter(Boolean).includes(text.toLowerCase()),
    );
  });
}

/** Reads an argument such as `deploy/web` or `secret/db`. */
export function parseTarget(text: string): { kind: Kind; name: string } {
  const [type = '', name = '', ...rest] = text.split('/');
  const kind = kindNamed(type);
  if (kind && isObjectName(name) && rest.length === 0) return { kind, name };
  throw new UserError(`"${text}" is not KIND/NAME, such as deploy/web, sts/db or ds/agent`);
}

/** `deployment/web`, as kubectl prints it. */
export const nameOf = ({ kind, name }: { kind: string; name: string }) =>
  `${kind.toLowerCase()}/${name}`;
