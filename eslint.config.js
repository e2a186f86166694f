import { dirname, join, relative, sep } from 'node:path';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** The folders of src. Each may import only from those before it, types included. */
const PURE = [
  'base',
  'sources',
  'pinning',
  'kinds',
  'makers',
  'compat',
  'policy',
  'rollout',
  'pacing',
  'stamping',
  'status',
  'reporting',
  'changes',
  'manifests',
  'drift',
  'clusters',
];
const LAYERS = [
  ...PURE,
  'support',
  'kube',
  'operations',
  'webhook',
  'controller',
  'api',
  'doctor',
  'server',
  'cli',
];

const NO_IO = {
  regex: '^(?:node:(?:https?|net|fs|child_process|timers)|@kubernetes/)',
  message: 'Pure code does no I/O.',
};
const NO_CLIENT = {
  group: ['@kubernetes/client-node*'],
  message: 'Only src/kube talks to an API server.',
};

/** Checks the folder of src that a relative import resolves to, however deep the importing file is. */
const layers = {
  meta: { schema: [{ type: 'array', items: { type: 'string' } }] },
  create(context) {
    const [allowed] = context.options;
    const folderOf = (file) => relative(join(import.meta.dirname, 'src'), file).split(sep)[0];
    const own = folderOf(context.filename);
    const check = ({ source }) => {
      if (!source?.value?.startsWith('.')) return;
      const folder = folderOf(join(dirname(context.filename), source.value));
      if (['..', own, ...allowed].includes(folder)) return;
      const message = `This file of src/${own} may import only from: ${allowed.join(', ')}.`;
      context.report({ node: source, message });
    };
    return {
      'ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration': check,
    };
  },
};

function importRules(folder, isPure) {
  const earlier = LAYERS.slice(0, LAYERS.indexOf(folder));
  const allowed = earlier.filter((each) => !isPure || !['support', 'kube'].includes(each));
  const patterns = isPure ? [NO_IO] : folder === 'kube' ? [] : [NO_CLIENT];
  const clocks = [
    ['Date', 'now'],
    ['performance', 'now'],
    ['Math', 'random'],
  ];
  return {
    'local/layers': ['error', allowed],
    'no-restricted-imports': ['error', { patterns }],
    'no-restricted-globals': ['error', ...(isPure ? ['process', 'setTimeout', 'fetch'] : [])],
    'no-restricted-properties': [
      'error',
      ...(isPure ? clocks : []).map(([object, property]) => ({ object, property })),
    ],
  };
}

export default defineConfig(
  { ignores: ['dist', 'coverage'] },
  { plugins: { local: { rules: { layers } } } },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: ['error', 'smart'] } },
  {
    files: ['src/**/*.ts', 'dev/**/*.ts'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      complexity: ['error', { max: 20, variant: 'modified' }],
      'max-depth': ['error', 4],
      'max-lines': ['error', { max: 300, skipComments: true, skipBlankLines: true }],
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  ...LAYERS.map((folder) => ({
    files: [`src/${folder}/**`],
    rules: importRules(folder, PURE.includes(folder)),
  })),
  {
    files: ['src/controller/**'],
    ignores: ['src/controller/runner/**'],
    rules: importRules('controller', true),
  },
);
