// The node's operating system: Debian's kernel, containerd and runc, unpacked into an initramfs.
import { cpSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { cacheFolder } from '../cluster/binaries.js';
import { mustRun } from '../cluster/process.js';
import { KERNEL_PACKAGE } from './requirements.js';

/** The guest's programs. LIBRARIES has the shared libraries that they need. */
const PACKAGES = ['busybox-static', 'containerd', 'containernetworking-plugins', 'mount', 'runc'];
const LIBRARIES = ['libblkid1', 'libc6', 'libmount1', 'libpcre2-8-0', 'libseccomp2', 'libselinux1'];

const PROGRAMS =
  /^(?:usr\/)?s?bin\/(?:busybox|containerd|containerd-shim-runc-v2|ctr|runc|u?mount)$|^usr\/lib\/cni\/(?:host-local|loopback|ptp)$/;
const SHARED_OBJECTS = /^(?:usr\/)?lib(?:64|\/x86_64-linux-gnu)\/[^/]+\.so[.\d]*$/;
const MODULES = /\/(?:virtio(?:_ring|_pci\w*|_net)?|(?:net_)?failover|overlay|veth)\.ko(?:\.xz)?$/;

export interface Guest {
  kernel: string;
  /** The root file system, as a folder. */
  root: string;
  busybox: string;
}

/** Downloads and unpacks the packages, once. Nothing is installed on this machine. */
export async function unpackGuest(): Promise<Guest> {
  const folder = join(cacheFolder(), 'guest-1');
  if (!existsSync(folder)) {
    const partial = `${folder}.partial`;
    rmSync(partial, { recursive: true, force: true });
    await assemble(partial);
    renameSync(partial, folder);
  }
  const root = join(folder, 'root');
  return { kernel: join(folder, 'kernel'), root, busybox: join(root, 'busybox') };
}

async function assemble(folder: string): Promise<void> {
  const cwd = join(folder, 'packages');
  mkdirSync(cwd, { recursive: true });
  const depends = await mustRun('apt-cache', ['depends', KERNEL_PACKAGE]);
  const kernel = /Depends: (linux-image-\S+)/.exec(depends.stdout)?.[1] ?? KERNEL_PACKAGE;
  await mustRun('apt-get', ['download', kernel, ...PACKAGES, ...LIBRARIES], { cwd });
  for (const name of readdirSync(cwd))
    await mustRun('dpkg-deb', ['--extract', name, 'files'], { cwd });

  const { stdout } = await mustRun('find', ['files', '!', '-type', 'd', '-printf', '%P\n'], {
    cwd,
  });
  for (const file of stdout.split('\n')) {
    const copy = (...to: string[]) =>
      cpSync(join(cwd, 'files', file), join(folder, ...to), { verbatimSymlinks: true });
    if (file.startsWith('boot/vmlinuz-')) copy('kernel');
    if (MODULES.test(file)) copy('root', 'modules', basename(file));
    if (file.endsWith('bin/busybox')) copy('root', 'busybox');
    else if (PROGRAMS.test(file) || SHARED_OBJECTS.test(file)) copy('root', file);
  }
  rmSync(cwd, { recursive: true });
}

/** Appends folders to an initramfs. The kernel unpacks one archive after another. */
export async function writeInitramfs(file: string, folders: string[]): Promise<void> {
  for (const cwd of folders) {
    await mustRun('sh', ['-c', 'find . | cpio --create --format=newc --quiet >>"$0"', file], {
      cwd,
    });
  }
}
