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

/** A system error's code, such as `ENOENT`. Its message would repeat the file's path. */
export const codeOf = (error: unknown) =>
  (error as NodeJS.ErrnoException | undefined)?.code ?? messageOf(error);
