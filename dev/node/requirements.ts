import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { controlPlaneBinaries, find, Unavailable } from '../cluster/binaries.js';

/** The programs that a real node needs on this machine, each with its Debian package. */
const PROGRAMS = {
  'qemu-system-x86_64': 'qemu-system-x86',
  cpio: 'cpio',
  nc: 'netcat-openbsd',
  buildah: 'buildah',
};

export const KERNEL_PACKAGE = 'linux-image-cloud-amd64';

/** Finds the kubelet and the scheduler, or throws an `Unavailable` that lists what is missing. */
export function nodeBinaries(): { kubelet: string; scheduler: string } {
  const folder = dirname(controlPlaneBinaries()['kube-apiserver']);
  const [kubelet, scheduler] = [join(folder, 'kubelet'), join(folder, 'kube-scheduler')];
  const packages = Object.entries(PROGRAMS).flatMap(([program, name]) =>
    find(program) ? [] : name,
  );
  const lacks = [
    (process.platform !== 'linux' || process.arch !== 'x64') && 'Linux on x86-64',
    process.getuid?.() !== 0 && 'root, for buildah',
    !hasKernelPackage() &&
      `Debian with its package lists (apt-get update), to download ${KERNEL_PACKAGE}`,
    packages.length > 0 && `apt-get install ${packages.join(' ')}`,
    ![kubelet, scheduler].every(existsSync) && `kubelet and kube-scheduler in ${folder}`,
  ].filter(Boolean);
  if (lacks.length > 0) throw new Unavailable(`A real node needs: ${lacks.join('; ')}.`);
  return { kubelet, scheduler };
}

function hasKernelPackage(): boolean {
  const aptCache = find('apt-cache');
  return aptCache !== undefined && execFileSync(aptCache, ['pkgnames', KERNEL_PACKAGE]).length > 0;
}
