/** A time in milliseconds as RFC 3339, without a fraction if it is a whole second. */
export const formatTime = (ms: number) => new Date(ms).toISOString().replace('.000', '');
