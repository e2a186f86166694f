import { isObject } from '../base/json.js';
import type { WorkloadObject } from '../base/objects.js';
import type { PatchOperation } from '../base/patch.js';

const API_VERSION = 'admission.k8s.io/v1';
const MAX_WARNINGS = 10;

export interface AdmissionRequest {
  uid: string;
  kind?: { group?: string; version?: string; kind?: string };
  resource?: { group?: string; version?: string; resource?: string };
  subResource?: string;
  namespace?: string;
  name?: string;
  operation?: string;
  dryRun?: boolean;
  userInfo?: { username?: unknown } | null;
  object?: WorkloadObject | null;
  oldObject?: WorkloadObject | null;
  options?: { fieldManager?: string } | null;
}

/** The webhook's response. It has no `allowed` field, because confighash never denies a write. */
export interface AdmissionResponse {
  patch: PatchOperation[];
  warnings: string[];
}

/** An HTTP error for a body that is too large, or is not an AdmissionReview. */
export class HttpError extends Error {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super(message);
  }
}

/**
 * Validates only the AdmissionReview's envelope. A malformed object inside it must still be
 * allowed.
 */
export function parseRequest(body: unknown): AdmissionRequest {
  const invalid = (cause: string) => new HttpError(400, `not an AdmissionReview v1: ${cause}`);
  if (!isObject(body)) throw invalid('the body is not a JSON object');
  if (body.apiVersion !== API_VERSION) throw invalid(`apiVersion must be ${API_VERSION}`);
  if (body.kind !== 'AdmissionReview') throw invalid('kind must be AdmissionReview');
  if (!isObject(body.request)) throw invalid('request must be an object');
  const { uid } = body.request;
  if (typeof uid !== 'string' || uid === '') throw invalid('request.uid must be a string');
  return { ...body.request, uid };
}

export function toAdmissionReview(uid: string, { patch, warnings }: AdmissionResponse) {
  const shown = warnings.slice(0, MAX_WARNINGS);
  if (warnings.length > shown.length) shown.push(`${warnings.length - shown.length} more warnings`);
  return {
    apiVersion: API_VERSION,
    kind: 'AdmissionReview',
    response: {
      uid,
      allowed: true,
      ...(patch.length > 0 && {
        patchType: 'JSONPatch',
        patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
      }),
      // The API server drops a warning that has a control character.
      ...(shown.length > 0 && {
        warnings: shown.map((text) => `confighash: ${text.slice(0, 300).replace(/[^ -~]/g, '?')}`),
      }),
    },
  };
}
