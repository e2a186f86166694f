import { createHash } from 'node:crypto';
import type { FastifyReply } from 'fastify';
import { sleep } from '../support/time.js';
import { StatusError } from './errors.js';
import { ERROR_DELAY_MS, WRITE_TIMEOUT_MS } from './limits.js';

const HEADERS = {
  'content-type': 'application/json; charset=utf-8',
  'cache-control': 'private, no-cache',
  'x-content-type-options': 'nosniff',
};

/**
 * Sends JSON, or a 304 if `If-None-Match` matches. The ETag is a digest of the body, so it reveals
 * nothing more.
 */
export function sendJson(reply: FastifyReply, json: string): void {
  const etag = `"${createHash('sha256').update(json).digest('base64url').slice(0, 22)}"`;
  const tags = (reply.request.headers['if-none-match'] ?? '').split(',').map((tag) => tag.trim());
  const isUnchanged = tags.some((tag) => [etag, `W/${etag}`, '*'].includes(tag));
  reply.headers({ ...HEADERS, etag });
  send(reply.code(isUnchanged ? 304 : 200), isUnchanged ? undefined : json);
}

export async function sendError(reply: FastifyReply, { code, status }: StatusError): Promise<void> {
  await sleep(ERROR_DELAY_MS);
  if (code === 401) reply.header('www-authenticate', 'Bearer');
  if (code === 405) reply.headers({ allow: 'GET', connection: 'close' });
  if (code === 429 || code === 503) reply.header('retry-after', '1');
  send(reply.code(code).headers(HEADERS), JSON.stringify(status));
}

function send(reply: FastifyReply, body: string | undefined): void {
  const stall = setTimeout(() => reply.raw.destroy(), WRITE_TIMEOUT_MS).unref();
  reply.raw.once('close', () => clearTimeout(stall));
  void reply.send(body);
}
