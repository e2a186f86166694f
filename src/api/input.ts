import { isNamespaceName, isObjectName } from '../base/names.js';
import type { Filter } from './collection.js';
import { StatusError } from './errors.js';
import { MAX_PAGE_ITEMS, MAX_SELECTOR_LENGTH } from './limits.js';
import type { Route } from './routes.js';

export interface RawInput {
  params: { namespace?: string; name?: string };
  query: Record<string, string | string[] | undefined>;
}

export interface Input extends Filter {
  name?: string;
  watch: boolean;
  limit: number;
  /** The `namespace/name` of the previous page's last item. */
  after: string;
}

export const continueToken = (id: string) => Buffer.from(id).toString('base64url');

/** Validates a request's path and query. Error messages never echo the input. */
export function readInput({ verb }: Route, { params, query }: RawInput): Input {
  const { namespace, name } = params;
  if (namespace !== undefined && !isNamespaceName(namespace)) {
    throw new StatusError(400, 'the namespace is not a valid namespace name');
  }
  if (name !== undefined && !isObjectName(name)) {
    throw new StatusError(400, 'the name is not a valid object name');
  }
  const known = verb === 'list' ? ['limit', 'continue', 'labelSelector', 'watch'] : [];
  for (const [parameter, value] of Object.entries(query)) {
    if (!known.includes(parameter)) {
      throw new StatusError(
        400,
        'unknown parameter; only lists take any: limit, continue, labelSelector and watch',
      );
    }
    if (Array.isArray(value)) throw new StatusError(400, `${parameter} is given more than once`);
  }
  const {
    limit,
    continue: token,
    labelSelector,
    watch = 'false',
  } = query as Record<string, string | undefined>;
  if (!/^(?:true|false|1|0)$/.test(watch))
    throw new StatusError(400, 'watch must be true or false');
  const isWatch = watch === 'true' || watch === '1';
  if (isWatch && (limit ?? token) !== undefined) {
    throw new StatusError(400, 'a stream has no pages; leave out limit and continue');
  }
  if ((labelSelector?.length ?? 0) > MAX_SELECTOR_LENGTH) {
    throw new StatusError(400, `labelSelector may have ${MAX_SELECTOR_LENGTH} characters`);
  }
  return {
    namespace,
    name,
    labelSelector: labelSelector || undefined,
    watch: isWatch,
    limit: readLimit(limit),
    after: readToken(token),
  };
}

function readLimit(text = String(MAX_PAGE_ITEMS)): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_PAGE_ITEMS) return Number(text);
  throw new StatusError(400, `limit must be a whole number from 1 to ${MAX_PAGE_ITEMS}`);
}

function readToken(token = ''): string {
  const id = Buffer.from(token, 'base64url').toString();
  const [namespace = '', name = '', ...rest] = id.split('/');
  const isId = isNamespaceName(namespace) && isObjectName(name) && rest.length === 0;
  if (token === '' || (isId && continueToken(id) === token)) return id;
  throw new StatusError(400, 'continue must be the metadata.continue of the page before');
}
