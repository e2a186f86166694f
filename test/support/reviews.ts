import { request } from 'node:https';
import { text } from 'node:stream/consumers';

/** Posts a body to a replica's webhook port. */
export function postToWebhook(plane, replica, body, options = {}) {
  return new Promise((resolve, reject) => {
    const headers = { 'content-type': 'application/json', ...options.headers };
    const sent = request(replica.webhookUrl, {
      method: 'POST',
      ca: plane.authority.cert,
      headers,
      agent: false,
    });
    sent.on('error', reject).on('response', (response) => {
      text(response).then(
        (answer) => resolve({ status: response.statusCode, body: JSON.parse(answer) }),
        reject,
      );
    });
    if (options.headersOnly) sent.flushHeaders();
    else sent.end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
}

export const reviewOf = (object, namespace, fields = {}) => ({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'id',
    kind: { group: 'apps', version: 'v1', kind: object.kind },
    operation: 'CREATE',
    namespace,
    object,
    ...fields,
  },
});
