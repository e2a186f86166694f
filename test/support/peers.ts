/** Runs the real Reloader and Wave, with the defaults that their charts have but for Wave's webhook and rate limit. */
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { registerWebhook } from '../../dev/cluster/registration.js';
import { startProgram } from './neighbours.js';

/** Wave's webhook is called for the namespaces with this label. */
export const WAVE_LABEL = 'wave';

export const PEERS = {
  reloader: {
    annotations: { 'reloader.stakater.com/auto': 'true' },
    async start(plane) {
      const daemon = startProgram(plane, 'reloader', []);
      await daemon.until('Reloader', () => /watch resource type: secrets/i.test(daemon.output()));
      return daemon;
    },
  },
  wave: {
    annotations: { 'wave.pusher.com/update-on-config-change': 'true' },
    async start(plane) {
      const folder = mkdtempSync(join(plane.folder, 'wave-'));
      const certs = join(folder, 'k8s-webhook-server', 'serving-certs');
      const { cert, key } = await plane.authority.issue(['127.0.0.1']);
      mkdirSync(certs, { recursive: true });
      writeFileSync(join(certs, 'tls.crt'), cert);
      writeFileSync(join(certs, 'tls.key'), key);
      const args = [
        '--enable-webhooks',
        '--update-rate=100000',
        '--update-burst=100000',
        '--zap-log-level=info',
      ];
      const daemon = startProgram(plane, 'wave', args, { TMPDIR: folder });
      await daemon.until('Wave', () => daemon.output().split('Starting workers').length > 3);
      const url = 'https://127.0.0.1:9443/mutate-apps-v1-deployment';
      await registerWebhook(plane, { name: 'wave', url, label: WAVE_LABEL });
      return daemon;
    },
  },
};
