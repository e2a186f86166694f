import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { UserError } from '../../base/errors.js';
import { VERSION } from '../../support/version.js';
import { proxyFor } from './proxy.js';

export interface OutsideRequest {
  headers?: http.OutgoingHttpHeaders;
  /** Makes the request a POST. */
  body?: string;
  /** The CAs to trust, in place of the public ones. */
  ca?: string;
  /** The limit for the request and for reading its response. */
  timeoutMs: number;
}

/**
 * Sends one request to a server other than the API server, and follows no redirect. Node's `fetch`
 * would ignore `HTTPS_PROXY`. An error never quotes the URL, which can be a credential.
 */
export async function requestOutside(
  url: URL,
  { headers, body, ca, timeoutMs }: OutsideRequest,
): Promise<http.IncomingMessage> {
  const proxy = proxyFor(url.href);
  const signal = AbortSignal.timeout(timeoutMs);
  const options = {
    method: body === undefined ? 'GET' : 'POST',
    headers: { host: url.host, 'user-agent': `confighash/${VERSION}`, ...headers },
    signal,
  };
  const open = (to: URL, more: https.RequestOptions) =>
    (to.protocol === 'http:' ? http : https).request(to, { ...options, ...more });
  const route = () => {
    if (!proxy) return open(url, { ca, agent: false });
    if (proxy.startsWith('socks'))
      return open(url, { ca, agent: new SocksProxyAgent(proxy, { timeout: timeoutMs }) });
    if (url.protocol === 'https:')
      return open(url, { ca, agent: new HttpsProxyAgent({ proxy, timeout: timeoutMs }) });
    // A proxy takes plain HTTP as a request for the whole URL. Most allow tunnels only to port 443.
    const { origin, username, password } = new URL(proxy);
    const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
    const request = open(new URL(origin), { path: url.href, agent: false });
    return username ? request.setHeader('proxy-authorization', `Basic ${login}`) : request;
  };
  try {
    // The time limit can also end a request after its response has begun.
    const request = route().on('error', () => undefined);
    const [response] = (await once(request.end(body), 'response', { signal })) as [
      http.IncomingMessage,
    ];
    return response;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const status = /^Bad response: (\d+)$/.exec(message)?.[1];
    const cause = signal.aborted ? 'timed out' : (code ?? (status ? `HTTP ${status}` : 'refused'));
    throw new UserError(proxy ? `${cause}, by way of the proxy` : cause);
  }
}
