import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { Server } from 'node:http';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { ControlPlane } from '../cluster/control-plane.js';
import { freePort, waitFor } from '../cluster/process.js';
import { unpackGuest, writeInitramfs } from './guest.js';
import { ImageBuilder } from './images.js';
import { nodeBinaries } from './requirements.js';
import { egressConfiguration, proxyServices } from './services.js';

/** Addresses that exist only inside the guest. Keep them in step with files/init. */
const SERVICES = { range: '10.96.0.0/24', kubernetes: '10.96.0.1' };
const API_SERVER = '10.0.2.100:443';
const TUNNEL_PORT = 7000;

const BOOT_MS = 300_000;

/**
 * A control plane with one real node: Linux, containerd and the kubelet in a QEMU guest, under
 * software emulation. The guest can reach the API server and nothing else.
 */
export class RealNode {
  #proxy: Server | undefined;

  private constructor(
    readonly plane: ControlPlane,
    private readonly folder: string,
    private readonly tunnel: number,
  ) {}

  /** `withConfighash` also builds the Dockerfile, and loads that image into the node. */
  static async start({ withConfighash = false } = {}): Promise<RealNode> {
    const folder = mkdtempSync(join(tmpdir(), 'confighash-node-'));
    const [socket, egress] = [join(folder, 'services.sock'), join(folder, 'egress.json')];
    writeFileSync(egress, JSON.stringify(egressConfiguration(socket)));
    const plane = await ControlPlane.start({
      audit: true,
      addresses: [SERVICES.kubernetes],
      apiServerArgs: [
        `--service-cluster-ip-range=${SERVICES.range}`,
        `--egress-selector-config-file=${egress}`,
      ],
      moreControllers: ['endpointslice', 'root-ca-cert-publisher', 'job', 'disruption'],
    });
    const node = new RealNode(plane, folder, await freePort());
    try {
      node.#proxy = await proxyServices(socket, plane.client, (...target) => node.dial(...target));
      await node.#boot(withConfighash);
      return node;
    } catch (error) {
      await node.stop();
      throw error;
    }
  }

  /** Connects to a pod's address through the guest's tunnel. */
  dial(address: string, port: number): Socket {
    const socket = connect({ port: this.tunnel, host: '127.0.0.1', noDelay: true });
    socket.on('error', () => socket.destroy()).write(`${address} ${port}\n`);
    return socket;
  }

  /** Reads everything that a pod sends on a port. Empty if nothing listens there. */
  async read(address: string, port: number): Promise<string> {
    const socket = this.dial(address, port);
    socket.setTimeout(10_000, () => socket.destroy(new Error(`no answer from ${address}`)));
    return (await text(socket)).trim();
  }

  async stop(): Promise<void> {
    this.#proxy?.close();
    await this.plane.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  async #boot(withConfighash: boolean): Promise<void> {
    const { plane, folder } = this;
    const { kubelet, scheduler } = nodeBinaries();
    const guest = await unpackGuest();
    const files = join(folder, 'files');
    cpSync(fileURLToPath(new URL('files', import.meta.url)), files, { recursive: true });
    cpSync(kubelet, join(files, 'usr/bin/kubelet'), { dereference: true });
    const kubeconfig = readFileSync(plane.kubeconfig, 'utf8').replace(
      plane.url,
      `https://${SERVICES.kubernetes}`,
    );
    writeFileSync(join(files, 'etc/kubeconfig'), kubeconfig);
    const images = new ImageBuilder(folder, join(files, 'images'), guest.busybox);
    await images.buildBusybox();
    if (withConfighash) await images.buildConfighash();
    const initramfs = join(folder, 'initramfs');
    await writeInitramfs(initramfs, [guest.root, files]);

    plane.spawn('scheduler', scheduler, [
      `--kubeconfig=${plane.kubeconfig}`,
      '--leader-elect=false',
      '--secure-port=0',
    ]);
    const network = [
      'user,id=net,restrict=on',
      `hostfwd=tcp:127.0.0.1:${this.tunnel}-:${TUNNEL_PORT}`,
      `guestfwd=tcp:${API_SERVER}-cmd:nc 127.0.0.1 ${plane.ports.api}`,
    ];
    const machine = plane.spawn('node', 'qemu-system-x86_64', [
      // Newer processors' vector instructions are slow to emulate, and so is any clock but the TSC.
      ...['-accel', 'tcg,thread=multi', '-cpu', 'Nehalem', '-smp', '2', '-m', '4096'],
      ...['-kernel', guest.kernel, '-initrd', initramfs],
      ...[
        '-append',
        'console=ttyS0 quiet panic=-1 clocksource=tsc tsc=reliable mitigations=off init_on_alloc=0 audit=0',
      ],
      ...['-netdev', network.join(','), '-device', 'virtio-net-pci,netdev=net'],
      ...['-nodefaults', '-display', 'none', '-serial', 'stdio', '-no-reboot'],
    ]);
    const isReady = () =>
      plane.kubectl(['wait', 'node/node', '--for=condition=Ready', '--timeout=5s']);
    await waitFor('the node', async () => !machine.running || (await isReady()), BOOT_MS).catch(
      () => machine.stop(),
    );
    if (!machine.running)
      throw new Error(`the node did not start:\n${machine.output().slice(-4000)}`);
    // The node lifecycle controller, which would remove this taint, isn't running.
    await plane.kubectl(['taint', 'node', 'node', 'node.kubernetes.io/not-ready-']);
  }
}
