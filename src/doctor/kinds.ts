import { DEFAULT_SETTINGS } from '../base/settings.js';
import { servedResources } from '../kinds/table.js';
import { findResource } from '../kube/client/discovery.js';
import { unlessStatus } from '../kube/client/errors.js';
import { CSI, SOURCE_TABLE } from '../sources/kinds.js';
import { ok, skipped, warning, type Finding } from './finding.js';
import type { Installation } from './installation.js';

/** Checks that the cluster serves each optional kind that is turned on. */
export async function checkKinds(installation: Installation): Promise<Finding[]> {
  const settings = await installation.settings();
  if (!settings) return [skipped('no replica has published its settings')];
  const defaults = servedResources(DEFAULT_SETTINGS);
  const optional = [
    ...servedResources(settings).filter((each) => !defaults.includes(each)),
    ...(settings.csi ? [SOURCE_TABLE[CSI]] : []),
  ];
  if (optional.length === 0) return [skipped('no optional kind is turned on')];

  const findings: Finding[] = [];
  for (const { apiVersion, resource } of optional) {
    // A 503 means an aggregated API that is down. Report its kind as missing.
    const found = await findResource(installation.client, { apiVersion, resource }).catch(
      unlessStatus(503),
    );
    if (!found)
      findings.push(
        warning(
          `the cluster has no namespaced ${resource} in ${apiVersion}`,
          'install its CRD, which needs no restart, or turn the kind off',
        ),
      );
  }
  if (findings.length > 0) return findings;
  return [ok(`the cluster has ${optional.map(({ resource }) => resource).join(', ')}`)];
}
