// `kubectl delete --cascade=orphan` takes a workload's annotations with it, and leaves its pods and
// snapshots. So one snapshot holds a copy of the refusal, for the workload that is created in its place.
import * as v from 'valibot';
import { parseAs } from '../base/format.js';
import { PinsFormat } from './pins.js';
import { RefusalFormat } from './refusal.js';

const Format = v.object({ namespace: v.string(), pins: PinsFormat, refusal: RefusalFormat });

export type RefusalCopy = v.InferOutput<typeof Format>;

export const parseRefusalCopy = (json: string | undefined) => parseAs(Format, json);

export const formatRefusalCopy = ({ namespace, pins, refusal }: RefusalCopy) =>
  JSON.stringify({ namespace, pins, refusal });
