import type { Json } from '../base/json.js';
import { parseQuantity } from '../base/quantity.js';
import type { Schema } from './schema.js';

/** The server rounds the quantities in a map of resources up to thousandths. */
const RESOURCE_PLACES = 3;

/** Whether the server would store the declared scalar as the live one, or as an equal amount. */
export function sameScalar(declared: Json, live: Json, schema: Schema, inMap: boolean): boolean {
  if (declared === live) return true;
  if (!schema.builtIn || typeof live !== 'string') return false;
  if (schema.type === 'Quantity' && typeof declared !== 'object') {
    const amount = parseQuantity(live);
    const text = String(declared);
    if (amount === undefined) return false;
    return (
      amount === parseQuantity(text) || (inMap && amount === parseQuantity(text, RESOURCE_PLACES))
    );
  }
  if (typeof declared !== 'string') return false;
  if (schema.format === 'byte')
    return isBase64(declared) && Buffer.from(declared, 'base64').toString('base64') === live;
  if (schema.format !== 'date-time') return false;
  const unit = schema.type === 'Time' ? 1000 : 1;
  return Math.floor(Date.parse(declared) / unit) === Math.floor(Date.parse(live) / unit);
}

/** Whether Go would decode the text: padded, in the standard alphabet, with line breaks allowed. */
export function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, '');
  return joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined);
}
