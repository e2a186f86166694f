/** How many objects a command reads or writes at once. */
export const PARALLEL = { concurrency: 8 };

/** Lists are larger, so fewer run at once. */
export const PARALLEL_LISTS = { concurrency: 4 };
