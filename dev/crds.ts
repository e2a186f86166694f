// Writes the CustomResourceDefinitions from the schemas in src/policy/spec.ts and src/changes/spec.ts:
// `npm run crds`.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { toJsonSchema } from '@valibot/to-json-schema';
import { format, resolveConfig } from 'prettier';
import { stringify } from 'yaml';
import type { GenericSchema } from 'valibot';
import { ChangeSpec, ChangeStatus, CONFIG_CHANGE } from '../src/changes/spec.js';
import {
  POLICY_API_VERSION,
  POLICY_RESOURCES,
  SPECS,
  type PolicyKind,
} from '../src/policy/spec.js';

const [group = '', version] = POLICY_API_VERSION.split('/');

/** kustomize and Helm each read only what is inside their own folder. */
const FOLDERS = ['deploy/crds', 'charts/confighash/definitions'];

const described = (type: string, description: string, more = {}) => ({
  type,
  description,
  ...more,
});

const STATUS = described('object', 'What the leader has found.', {
  properties: {
    observedGeneration: described('integer', 'The generation that it has checked.', {
      format: 'int64',
    }),
    conditions: described('array', 'Ready is True if every field can be used.', {
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['type'],
      items: {
        type: 'object',
        required: ['type', 'status', 'reason', 'message', 'lastTransitionTime'],
        properties: {
          type: described('string', 'Ready.'),
          status: described('string', 'True, False or Unknown.', {
            enum: ['True', 'False', 'Unknown'],
          }),
          reason: described('string', 'The first problem in one word, or Accepted.'),
          message: described('string', 'Every problem, in words.'),
          observedGeneration: described('integer', 'The generation that this is about.', {
            format: 'int64',
          }),
          lastTransitionTime: described('string', 'When the status last changed.', {
            format: 'date-time',
          }),
        },
      },
    }),
  },
});

const KINDS = {
  ConfigPolicy: {
    scope: 'Namespaced',
    shortName: 'cfgpol',
    description:
      "Says when and how confighash rolls the workloads of this namespace. A workload's own annotations win over it.",
    columns: [],
  },
  ClusterConfigPolicy: {
    scope: 'Cluster',
    shortName: 'ccfgpol',
    description:
      'Says when and how confighash rolls workloads in many namespaces: as a default, or with enforce as a rule.',
    columns: [{ name: 'Enforce', type: 'boolean', jsonPath: '.spec.enforce' }],
  },
};

function schemaOf(schema: GenericSchema, description: string) {
  // A CRD takes a subset of OpenAPI 3.0, which has no `propertyNames`.
  const text = JSON.stringify(toJsonSchema(schema), (key, value: unknown) =>
    key === '$schema' || key === 'propertyNames' || (key === 'required' && String(value) === '')
      ? undefined
      : value,
  );
  return { ...(JSON.parse(text) as object), description };
}

const column = (name: string, jsonPath: string, type = 'string', more = {}) => ({
  name,
  type,
  jsonPath,
  ...more,
});

interface Definition {
  kind: string;
  plural: string;
  scope: string;
  shortName: string;
  description: string;
  columns: object[];
  spec: object;
  status: object;
  subresources?: object;
}

function policyDefinition(kind: PolicyKind): Definition {
  const ready = (field: string) => `.status.conditions[?(@.type=="Ready")].${field}`;
  return {
    ...KINDS[kind],
    kind,
    plural: POLICY_RESOURCES[kind],
    spec: schemaOf(SPECS[kind], 'The settings. No field has a default.'),
    status: STATUS,
    subresources: { status: {} },
    columns: [
      column('Ready', ready('status')),
      column('Reason', ready('reason')),
      ...KINDS[kind].columns,
      column('Hold', '.spec.hold', 'boolean'),
      column('Window', '.spec.window'),
      column('Pin', '.spec.pin', 'boolean'),
      column('Waves', '.spec.maxConcurrentRollouts', 'integer'),
      column('Message', ready('message'), 'string', { priority: 1 }),
      column('Age', '.metadata.creationTimestamp', 'date'),
    ],
  };
}

const CHANGE_DEFINITION: Definition = {
  kind: CONFIG_CHANGE.kind,
  plural: CONFIG_CHANGE.resource,
  scope: 'Namespaced',
  shortName: 'cfgchg',
  description:
    'One change of a ConfigMap or a Secret, and how far it has come. confighash writes it as a log, so deleting it loses only history.',
  spec: schemaOf(ChangeSpec, 'What changed. It has no value, and no digest of one.'),
  status: schemaOf(ChangeStatus, 'What has become of it.'),
  columns: [
    column('Source', '.spec.source'),
    column('Keys', '.status.keys'),
    column('By', '.spec.manager'),
    column('Phase', '.status.phase'),
    column('Workloads', '.status.progress'),
    column('Age', '.spec.time', 'date'),
  ],
};

function crdOf(definition: Definition) {
  const { kind, plural, scope, shortName, description, columns, spec, status, subresources } =
    definition;
  const properties = {
    apiVersion: { type: 'string' },
    kind: { type: 'string' },
    metadata: { type: 'object' },
    spec,
    status,
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: {
        kind,
        plural,
        singular: kind.toLowerCase(),
        shortNames: [shortName],
        categories: ['confighash'],
      },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          ...(subresources && { subresources }),
          additionalPrinterColumns: columns,
          schema: { openAPIV3Schema: { type: 'object', description, properties } },
        },
      ],
    },
  };
}

/** Each file that is generated, with the object that it holds. */
export const definitionFiles = () =>
  [...(Object.keys(SPECS) as PolicyKind[]).map(policyDefinition), CHANGE_DEFINITION].flatMap(
    (each) => FOLDERS.map((folder) => [`${folder}/${each.plural}.yaml`, crdOf(each)] as const),
  );

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [file, definition] of definitionFiles()) {
    const yaml = stringify(definition, {
      version: '1.1',
      aliasDuplicateObjects: false,
      lineWidth: 0,
    });
    const text = `# Generated by \`npm run crds\`.\n${yaml}`;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, await format(text, { ...(await resolveConfig(file)), filepath: file }));
  }
}
