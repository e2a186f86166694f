import type { Server } from 'node:https';
import type { FastifyError, FastifyInstance } from 'fastify';
import { parseDuration } from '../base/duration.js';
import { countdown, type TimeLeft } from '../support/time.js';
import { HttpError, parseRequest, toAdmissionReview } from './admission-review.js';
import type { Admit } from './admit.js';
import { InFlight, MAX_BODY_BYTES, parseBounded, tooLarge } from './limits.js';

const DEFAULT_TIMEOUT_MS = 10_000;

/** How long a review may take. The margin is over a second, since the API server rounds `?timeout=` up. */
function budgetFor(timeout: unknown): number {
  const ms = (typeof timeout === 'string' ? parseDuration(timeout) : 0) || DEFAULT_TIMEOUT_MS;
  return Math.max(Math.min(ms, 30_000) - 1500, 400);
}

export function addWebhookRoute(app: FastifyInstance<Server>, admit: Admit): void {
  const inFlight = new InFlight();
  app.decorateRequest('budget');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  app.setErrorHandler((thrown: FastifyError | HttpError, _request, reply) => {
    const error = thrown.statusCode === 413 && !(thrown instanceof HttpError) ? tooLarge() : thrown;
    const code = error.statusCode ?? 500;
    return reply.code(code).send({ code, message: code < 500 ? error.message : 'internal error' });
  });

  app.post<{ Body: Buffer | undefined; Querystring: { timeout?: unknown } }>(
    '/mutate',
    {
      bodyLimit: MAX_BODY_BYTES,
      onRequest(request, reply, done) {
        // The API server's clock runs while the body is sent and parsed, so ours starts here too.
        request.setDecorator('budget', countdown(budgetFor(request.query.timeout)));
        const { headers } = request;
        const unknown = headers['transfer-encoding'] ? MAX_BODY_BYTES : 0;
        reply.raw.once('close', inFlight.reserve(Number(headers['content-length'] ?? unknown)));
        done();
      },
    },
    async (request, { raw: response }) => {
      const budget = request.getDecorator<TimeLeft>('budget');
      // An overloaded replica can start a review so late that the API server gives up first. Further
      // reads would then only add to the load.
      const timeLeft = () => (response.writableEnded || response.destroyed ? 0 : budget());
      const review = parseRequest(parseBounded(request.body ?? Buffer.alloc(0)));
      return toAdmissionReview(review.uid, await admit(review, timeLeft));
    },
  );
}
