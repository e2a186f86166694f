import { DEFAULT_SETTINGS, type Settings } from '../base/settings.js';
import { groupOf, servedResources } from '../kinds/table.js';
import { unlessForbidden } from '../kube/client/errors.js';
import { INSTALLATION_SELECTOR, type Webhook } from '../kube/webhook-configuration.js';
import { failed, ok, listNames, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

const REINSTALL = 'apply the chart or the kustomization again';

export async function checkRegistration(installation: Installation): Promise<Finding[]> {
  const { registration, registrations, webhook, own } = installation;
  if (!registration || !webhook) {
    const message = `no MutatingWebhookConfiguration labelled ${INSTALLATION_SELECTOR} has a webhook for ${own}`;
    return [failed(message, 'install the chart or the kustomization')];
  }
  const name = registration.metadata?.name ?? '';
  const findings: Finding[] = [];
  if (registrations.length > 1) {
    const names = listNames(registrations.map(({ metadata }) => metadata?.name ?? ''));
    const fix = 'delete a stale one, or choose with --confighash-namespace';
    findings.push(warning(`there are several (${names}), and only ${name} is checked`, fix));
  }
  const settings = (await installation.settings().catch(unlessForbidden)) ?? DEFAULT_SETTINGS;
  const missed = writesMissedBy(webhook, settings);
  if (missed.length > 0) findings.push(failed(`${name} misses ${missed.join(', ')}`, REINSTALL));
  if (webhook.reinvocationPolicy !== 'IfNeeded') {
    const message = `${name} does not see what later webhooks add`;
    findings.push(warning(message, 'set its reinvocationPolicy to IfNeeded'));
  }
  const { service } = webhook.clientConfig;
  const ports = (await installation.service())?.spec?.ports;
  if (service && !ports?.some(({ port }) => port === service.port)) {
    const lack = ports ? `has no port ${String(service.port)}` : 'does not exist';
    findings.push(failed(`its Service ${own}/${service.name} ${lack}`, REINSTALL));
  }
  if (findings.length > 0) return findings;
  return [ok(`${name} is registered, with failurePolicy ${String(webhook.failurePolicy)}`)];
}

function writesMissedBy({ rules = [] }: Webhook, settings: Settings): string[] {
  const has = (list: string[] = [], wanted: string) =>
    list.some((entry) => [wanted, '*', '*/*'].includes(entry));
  return servedResources(settings).flatMap(({ resource, apiVersion }) =>
    ['CREATE', 'UPDATE']
      .filter(
        (operation) =>
          !rules.some(
            (rule) =>
              has(rule.apiGroups, groupOf({ apiVersion })) &&
              has(rule.resources, resource) &&
              has(rule.operations, operation),
          ),
      )
      .map((operation) => `${operation} of ${resource}`),
  );
}
