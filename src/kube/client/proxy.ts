import { BlockList, isIP } from 'node:net';
import { getProxyForUrl } from 'proxy-from-env';

/**
 * The proxy that kubectl would use for a server. Unlike proxy-from-env, kubectl supports CIDR
 * ranges in `NO_PROXY`, and never proxies loopback.
 */
export function proxyFor(server: string): string | undefined {
  const host = new URL(server).hostname.replace(/^\[|\]$/g, '');
  const familyOf = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');
  const direct = new BlockList();
  const listed = (process.env.no_proxy || process.env.NO_PROXY || '')
    .split(',')
    .map((entry) => entry.trim().toLowerCase());
  for (const range of ['127.0.0.0/8', '::1/128', ...listed]) {
    const [address = '', bits] = range.split('/');
    if (isIP(address) && Number(bits) <= (isIP(address) === 6 ? 128 : 32))
      direct.addSubnet(address, Number(bits), familyOf(address));
  }
  const isDirect = isIP(host)
    ? direct.check(host, familyOf(host))
    : host === 'localhost' || listed.some((entry) => host.endsWith(`.${entry}`));
  return (!isDirect && getProxyForUrl(server)) || undefined;
}
