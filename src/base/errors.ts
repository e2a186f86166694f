/** A failure that the user can fix. The command prints its message as one line, with no stack. */
export class UserError extends Error {
  constructor(
    message: string,
    readonly exitCode?: number,
  ) {
    super(message);
  }
}

export const messageOf = (error: unknown) =>
  error instanceof Error ? error.message : String(error);

/** The `ENOENT` of a system error, whose message repeats the path. */
export const codeOf = (error: unknown) =>
  (error as NodeJS.ErrnoException | undefined)?.code ?? messageOf(error);
