import type * as k8s from '@kubernetes/client-node';

/** The library describes objects as classes. Here they are plain JSON with the same fields. */
type Plain<T> = T extends Date ? T : { [Field in keyof T]: Plain<T[Field]> };

export type Pod = Plain<k8s.V1Pod>;
export type PodStatus = Plain<k8s.V1PodStatus>;
export type PodCondition = Plain<k8s.V1PodCondition>;
export type Container = Plain<k8s.V1Container>;
export type ContainerStatus = Plain<k8s.V1ContainerStatus>;
export type EnvVar = Plain<k8s.V1EnvVar>;
export type Volume = Plain<k8s.V1Volume>;
export type KeyToPath = Plain<k8s.V1KeyToPath>;
