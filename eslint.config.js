import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

const PURE = ['stamping', 'clusters', 'drift'];
const NETWORK = ['node:http', 'node:https', 'node:net', '@kubernetes/client-node*'];

const forbidImports = (...patterns) => ({ 'no-restricted-imports': ['error', { patterns }] });

export default defineConfig(
  { ignores: ['dist', 'coverage'] },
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
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  {
    files: PURE.map((folder) => `src/${folder}/**`),
    rules: forbidImports(
      {
        regex: `^\\.\\./(?!\\.\\./|(${PURE.join('|')})/)[^/]+/`,
        message: `Pure code imports only from ${PURE.join(', ')}.`,
      },
      { group: [...NETWORK, 'node:fs*', 'node:child_process'], message: 'Pure code does no I/O.' },
    ),
  },
  {
    files: ['src/**'],
    ignores: ['kube', ...PURE].map((folder) => `src/${folder}/**`),
    rules: forbidImports({
      group: ['@kubernetes/client-node*'],
      allowTypeImports: true,
      message: 'Only src/kube talks to an API server.',
    }),
  },
);
