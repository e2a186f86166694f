// Writes the CustomResourceDefinitions from the schemas in src/policy/spec.ts: `npm run crds`.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { toJsonSchema } from '@valibot/to-json-schema';
import { format, resolveConfig } from 'prettier';
import { stringify } from 'yaml';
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

function specSchema(kind: PolicyKind) {
  // A CRD takes a subset of OpenAPI 3.0, which has no `propertyNames`.
  const text = JSON.stringify(toJsonSchema(SPECS[kind]), (key, value: unknown) =>
    key === '$schema' || key === 'propertyNames' || (key === 'required' && String(value) === '')
      ? undefined
      : value,
  );
  return { ...(JSON.parse(text) as object), description: 'The settings. No field has a default.' };
}

function definitionOf(kind: PolicyKind) {
  const { scope, shortName, description, columns } = KINDS[kind];
  const plural = POLICY_RESOURCES[kind];
  const ready = (field: string) => `.status.conditions[?(@.type=="Ready")].${field}`;
  const properties = {
    apiVersion: { type: 'string' },
    kind: { type: 'string' },
    metadata: { type: 'object' },
    spec: specSchema(kind),
    status: STATUS,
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
          subresources: { status: {} },
          additionalPrinterColumns: [
            { name: 'Ready', type: 'string', jsonPath: ready('status') },
            { name: 'Reason', type: 'string', jsonPath: ready('reason') },
            ...columns,
            { name: 'Hold', type: 'boolean', jsonPath: '.spec.hold' },
            { name: 'Window', type: 'string', jsonPath: '.spec.window' },
            { name: 'Pin', type: 'boolean', jsonPath: '.spec.pin' },
            { name: 'Waves', type: 'integer', jsonPath: '.spec.maxConcurrentRollouts' },
            { name: 'Message', type: 'string', jsonPath: ready('message'), priority: 1 },
            { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          ],
          schema: { openAPIV3Schema: { type: 'object', description, properties } },
        },
      ],
    },
  };
}

/** Each file that is generated, with the object that it holds. */
export const definitionFiles = () =>
  (Object.keys(SPECS) as PolicyKind[]).flatMap((kind) =>
    FOLDERS.map(
      (folder) => [`${folder}/${POLICY_RESOURCES[kind]}.yaml`, definitionOf(kind)] as const,
    ),
  );

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [file, definition] of definitionFiles()) {
    const yaml = stringify(definition, {
      version: '1.1',
      aliasDuplicateObjects: false,
      lineWidth: 0,
    });
    const text = `# Generated from src/policy/spec.ts by \`npm run crds\`.\n${yaml}`;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, await format(text, { ...(await resolveConfig(file)), filepath: file }));
  }
}
