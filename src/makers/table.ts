import { at, entriesOf } from '../base/json.js';
import type { KubeObject } from '../base/objects.js';
import { groupOf } from '../kinds/table.js';
import { madeByExternalSecret, syncOfExternalSecret } from './external-secret.js';
import { conditionOf, listAt, madeSecret, syncBy, textAt, type MakerRow } from './maker.js';

const isAbout = (object: KubeObject, generation: unknown) =>
  generation === object.metadata?.generation;

/** For an operator whose status names no generation. */
const byConditionAlone = (type: string) => (object: KubeObject) => ({
  ...syncBy(conditionOf(object, type), true),
  caveat: 'its status does not say whether it has seen the latest change',
});

const OUTPUT_FORMATS = new Map([
  ['DER', 'key.der'],
  ['CombinedPEM', 'tls-combined.pem'],
]);

/** `ca.crt` and the trust stores are there only if the issuer knows its CA, which no manifest says. */
function certificateKeys(object: KubeObject): string[] {
  const store = (type: string, suffix: string) =>
    at(object, 'spec', 'keystores', type, 'create') === true
      ? [`keystore.${suffix}`, `truststore.${suffix}`]
      : [];
  const formats = listAt(object, 'spec', 'additionalOutputFormats').flatMap(
    (each) => OUTPUT_FORMATS.get(textAt(each, 'type') ?? '') ?? [],
  );
  return [
    'tls.crt',
    'tls.key',
    'ca.crt',
    ...store('jks', 'jks'),
    ...store('pkcs12', 'p12'),
    ...formats,
  ];
}

const vaultRow = (kind: string): MakerRow => ({
  group: 'secrets.hashicorp.com',
  kind,
  resource: `${kind.toLowerCase()}s`,
  shortNames: [],
  makes: (object) =>
    madeSecret(textAt(object, 'spec', 'destination', 'name'), {
      isOwned: at(object, 'spec', 'destination', 'create') === true,
      inert: /^(?:metadata|spec\.(?:refreshAfter|rolloutRestartTargets))\b/,
    }),
  // Older releases write no conditions. A VaultPKISecret has `valid` in all of them.
  sync: (object) =>
    syncBy(
      conditionOf(object, 'Ready') ?? {
        status: at(object, 'status', 'valid') === false ? 'False' : 'True',
      },
      isAbout(object, at(object, 'status', 'lastGeneration')),
    ),
});

const MAKERS: MakerRow[] = [
  {
    group: 'cert-manager.io',
    kind: 'Certificate',
    resource: 'certificates',
    shortNames: ['cert', 'certs'],
    makes: (object) =>
      madeSecret(textAt(object, 'spec', 'secretName'), {
        keys: new Map(certificateKeys(object).map((key) => [key, null])),
        hasUnknownKeys: false,
        isShared: true,
        isOwned: false,
        inert:
          /^(?:metadata|spec\.(?:secretTemplate|revisionHistoryLimit|additionalOutputFormats))\b/,
      }),
    sync(object) {
      const [ready, issuing] = [conditionOf(object, 'Ready'), conditionOf(object, 'Issuing')];
      // Ready stays true during a renewal. Issuing is false after a failure, and gone after a success.
      if (at(issuing, 'status') === 'True') return { isSynced: false, reason: 'Issuing' };
      if (issuing && isAbout(object, at(issuing, 'observedGeneration')))
        return syncBy(issuing, false);
      return syncBy(ready, isAbout(object, at(ready, 'observedGeneration')));
    },
  },
  {
    group: 'external-secrets.io',
    kind: 'ExternalSecret',
    resource: 'externalsecrets',
    shortNames: ['es'],
    makes: madeByExternalSecret,
    sync: syncOfExternalSecret,
  },
  {
    group: 'bitnami.com',
    kind: 'SealedSecret',
    resource: 'sealedsecrets',
    shortNames: [],
    makes(object) {
      const sealed = at(object, 'spec', 'encryptedData') ?? {};
      const template = at(object, 'spec', 'template');
      const asks = (name: string) =>
        at(template, 'metadata', 'annotations', `sealedsecrets.bitnami.com/${name}`) === 'true';
      // The Secret has the SealedSecret's name, whatever the template says.
      return madeSecret(object.metadata?.name, {
        keys: new Map([
          ...entriesOf(sealed),
          ...entriesOf(at(template, 'data')).map(([key, text]) => [key, { text, sealed }] as const),
        ]),
        // A patch removes no key. The deprecated `spec.data` seals the key names too.
        hasUnknownKeys: asks('patch') || at(object, 'spec', 'data') != null,
        isShared: asks('patch'),
        isOwned: !asks('skip-set-owner-references') && !asks('patch'),
        inert: /^(?:metadata|spec\.(?:encryptedData|template))\b/,
      });
    },
    sync: (object) =>
      syncBy(
        conditionOf(object, 'Synced'),
        isAbout(object, at(object, 'status', 'observedGeneration')),
      ),
  },
  ...['VaultStaticSecret', 'VaultDynamicSecret', 'VaultPKISecret'].map(vaultRow),
  {
    group: 'onepassword.com',
    kind: 'OnePasswordItem',
    resource: 'onepassworditems',
    shortNames: ['opi'],
    makes: (object) => madeSecret(object.metadata?.name),
    sync: byConditionAlone('Ready'),
  },
  {
    group: 'secrets.doppler.com',
    kind: 'DopplerSecret',
    resource: 'dopplersecrets',
    shortNames: [],
    makes: (object) =>
      madeSecret(textAt(object, 'spec', 'managedSecret', 'name'), {
        namespace: textAt(object, 'spec', 'managedSecret', 'namespace'),
        isOwned: false,
        inert: /^(?:metadata|spec\.resyncSeconds)\b/,
      }),
    sync: byConditionAlone('secrets.doppler.com/SecretSyncReady'),
  },
];

/** The row for an object, in whatever version. */
export const makerOf = (object: { apiVersion: string; kind: string }) =>
  MAKERS.find(({ group, kind }) => kind === object.kind && group === groupOf(object));

/** The row that kubectl would take `es`, `ExternalSecret` or `certificates.cert-manager.io` for. */
export const makerNamed = (text: string) =>
  MAKERS.find(({ group, kind, resource, shortNames }) =>
    [kind.toLowerCase(), resource, ...shortNames].some((name) =>
      [name, `${name}.${group}`].includes(text.toLowerCase()),
    ),
  );
