import { rmSync, writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import * as v from 'valibot';
import { Document, isMap, parseDocument } from 'yaml';
import { codeOf, messageOf, UserError } from '../../base/errors.js';
import { parseAs } from '../../base/format.js';
import { at, parseJson, type Json } from '../../base/json.js';
import type { Strings } from '../../base/objects.js';
import { readNamed } from '../../support/files.js';
import { retry } from '../../support/retry.js';
import { requestOutside, type OutsideRequest } from '../client/outside.js';

const TIMEOUT_MS = 30_000;
/** A token that expires within this time counts as expired, as in kubectl. */
const MARGIN_MS = 10_000;

const Claims = v.object({ exp: v.number() });
const Discovery = v.object({ token_endpoint: v.string() });
const Tokens = v.object({ id_token: v.string(), refresh_token: v.nullish(v.string()) });
/** Only an OAuth error code is quoted. The rest of a response may repeat a credential. */
const OAuthError = v.object({ error: v.pipe(v.string(), v.regex(/^[a-z]+(?:_[a-z]+)+$/)) });

function isValid(token = ''): boolean {
  const payload = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  return (parseAs(Claims, payload)?.exp ?? 0) * 1000 > Date.now() + MARGIN_MS;
}

/**
 * A kubeconfig user's `auth-provider: oidc`. As kubectl does, it refreshes an expired token and
 * saves the new ones in the file, since an issuer may accept each refresh token only once.
 */
export class OidcProvider {
  #config: Strings;
  #refreshing: Promise<string> | undefined;

  constructor(
    private readonly file: string,
    private readonly user: string,
    config: Strings,
  ) {
    this.#config = config;
  }

  async credential(): Promise<{ token?: string }> {
    if (isValid(this.#config['id-token'])) return { token: this.#config['id-token'] };
    this.#refreshing ??= this.#refresh().finally(() => (this.#refreshing = undefined));
    return { token: await this.#refreshing };
  }

  async #refresh(): Promise<string> {
    // kubectl may have refreshed the tokens since the file was read.
    this.#config = this.#read().config ?? this.#config;
    const { 'id-token': saved = '' } = this.#config;
    if (isValid(saved)) return saved;
    const { id_token, refresh_token } = await requestTokens(this.#config).catch(
      (error: unknown) => {
        throw new UserError(
          `cannot refresh the OIDC token of the user "${this.user}": ${messageOf(error)}`,
        );
      },
    );
    const tokens = {
      'id-token': id_token,
      ...(refresh_token ? { 'refresh-token': refresh_token } : {}),
    };
    this.#config = { ...this.#config, ...tokens };
    await this.#save(tokens).catch((error: unknown) => {
      const cause = codeOf(error) === 'EEXIST' ? `${this.file}.lock exists` : codeOf(error);
      throw new UserError(`cannot save the new OIDC tokens in ${this.file}: ${cause}`);
    });
    return id_token;
  }

  #read() {
    const source = readNamed('the kubeconfig', this.file);
    const document = parseDocument(source, { merge: true });
    const users = document.errors.length > 0 ? [] : [at(document.toJS(), 'users') ?? []].flat();
    const index = users.findIndex((each: Json) => at(each, 'name') === this.user);
    const steps = ['user', 'auth-provider', 'config'];
    const config = at(users[index], ...steps) as Strings | undefined;
    return { source, document, path: ['users', index, ...steps], config };
  }

  /** Writes in place, which keeps the file's mode and links, and under the lock file that kubectl takes. */
  async #save(tokens: Strings): Promise<void> {
    const lock = `${this.file}.lock`;
    await retry(() => Promise.resolve().then(() => writeFileSync(lock, '', { flag: 'wx' })), {
      retries: 3,
      shouldRetry: ({ error }) => codeOf(error) === 'EEXIST',
    });
    try {
      const { source, document, path, config } = this.#read();
      if (!config) return;
      // A value that is reached through a YAML alias can't be edited in place.
      const edited = isMap(document.getIn(path))
        ? document
        : new Document(document.toJS(), { version: '1.1', aliasDuplicateObjects: false });
      for (const [name, token] of Object.entries(tokens)) edited.setIn([...path, name], token);
      const isJson = parseJson(source) !== undefined;
      writeFileSync(
        this.file,
        isJson
          ? `${JSON.stringify(edited, null, 2)}\n`
          : edited.toString({ lineWidth: 0, indentSeq: false }),
      );
    } finally {
      rmSync(lock);
    }
  }
}

async function requestTokens(config: Strings) {
  const {
    'idp-issuer-url': issuer,
    'idp-certificate-authority': caFile,
    'idp-certificate-authority-data': caData,
    'client-id': id,
    'client-secret': secret = '',
    'refresh-token': refreshToken,
  } = config;
  if (!issuer || !id) throw new Error('its auth-provider needs idp-issuer-url and client-id');
  if (!refreshToken) throw new Error('it has no refresh-token; log in again');
  const ca = caData
    ? Buffer.from(caData, 'base64').toString()
    : caFile && readNamed('the idp-certificate-authority', caFile);

  async function send(address: string, request: Pick<OutsideRequest, 'headers' | 'body'> = {}) {
    if (!URL.canParse(address)) throw new Error("the issuer's address is not a URL");
    const url = new URL(address);
    try {
      const response = await requestOutside(url, {
        ...request,
        ca: ca || undefined,
        timeoutMs: TIMEOUT_MS,
      });
      return { status: response.statusCode ?? 0, body: await text(response) };
    } catch (error) {
      throw new Error(`cannot reach ${url.host}: ${codeOf(error)}`);
    }
  }

  const found = await send(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
  const endpoint = parseAs(Discovery, found.body)?.token_endpoint;
  if (!endpoint) throw new Error(`the issuer names no token_endpoint (HTTP ${found.status})`);
  const post = (fields: Strings, headers: Strings = {}) =>
    send(endpoint, {
      headers: { 'content-type': 'application/x-www-form-urlencoded', ...headers },
      body: String(
        new URLSearchParams({
          grant_type: 'refresh_token',
          refresh_token: refreshToken,
          ...fields,
        }),
      ),
    });
  // Some issuers take the client's name and secret in a header, and some in the form.
  const login = btoa([id, secret].map(encodeURIComponent).join(':'));
  let answer = await post({}, { authorization: `Basic ${login}` });
  if (answer.status !== 200)
    answer = await post({ client_id: id, ...(secret && { client_secret: secret }) });
  const tokens = parseAs(Tokens, answer.body);
  if (tokens) return tokens;
  const cause =
    parseAs(OAuthError, answer.body)?.error ??
    (answer.status === 200 ? 'no id_token' : `HTTP ${answer.status}`);
  throw new Error(`the issuer answered with ${cause}; log in again`);
}
