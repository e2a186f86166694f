import { BlockList, isIP } from 'node:net';
import { UserError } from '../../base/errors.js';

const variable = (name: string) => process.env[name] || process.env[name.toLowerCase()] || '';

const withoutBrackets = (host: string) => host.replace(/^\[|\]$/g, '');

/**
 * The proxy that kubectl, like any Go program, would use for a URL. Node's libraries follow curl,
 * which differs: it reads `ALL_PROXY`, prefers lower-case names, and proxies loopback.
 */
export function proxyFor(target: string): string | undefined {
  const { protocol, hostname, port } = new URL(target);
  const isPlain = protocol === 'http:';
  const name = isPlain ? 'HTTP_PROXY' : 'HTTPS_PROXY';
  const given = variable(name);
  const host = withoutBrackets(hostname);
  const direct = ['127.0.0.0/8', '::1', ...variable('NO_PROXY').toLowerCase().split(',')];
  const isListed = (entry: string) => matches(entry.trim(), host, port || (isPlain ? '80' : '443'));
  if (!given || host === 'localhost' || direct.some(isListed)) return undefined;

  const proxy = given.includes('://') ? given : `http://${given}`;
  // The value is not quoted, since it can hold a password.
  if (!URL.canParse(proxy) || !/^(?:https?|socks5h?):/i.test(proxy))
    throw new UserError(`${name} must be HOST:PORT, or an http, https or socks5 URL`);
  return withRemoteLookup(proxy);
}

/** With `socks5:`, Go has the proxy resolve host names. Node's agent calls that `socks5h:`. */
export const withRemoteLookup = (proxy: string) => proxy.replace(/^socks5:/i, 'socks5h:');

/** Whether an entry of `NO_PROXY` covers a host: `*`, a CIDR range, or an address or domain with an optional port. */
function matches(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, onlyPort = port] = /^([^:]*|\[.*\]):(\d+)$/.exec(entry) ?? [];
  if (name === '' || onlyPort !== port) return false;
  if (isIP(host)) return covers(withoutBrackets(name), host);
  // `example.com` covers itself and its subdomains. `.example.com` and `*.example.com` cover only those.
  const suffix = /^\*?(\..*)/.exec(name)?.[1];
  return suffix ? host.endsWith(suffix) : host === name || host.endsWith(`.${name}`);
}

function covers(range: string, host: string): boolean {
  const familyOf = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');
  const [address = '', given] = range.split('/');
  const size = isIP(address) === 6 ? 128 : 32;
  const bits = given === undefined ? size : /^\d+$/.test(given) ? Number(given) : Infinity;
  if (isIP(address) !== isIP(host) || bits > size) return false;
  const list = new BlockList();
  list.addSubnet(address, bits, familyOf(address));
  return list.check(host, familyOf(host));
}
