export const MAX_DEPTH = 200;
export const TOO_DEEP = `it is nested more than ${MAX_DEPTH} levels deep`;

/** What is wrong with a document, and where. It never quotes the text, which may be a Secret. */
export class SyntaxProblem extends Error {
  constructor(
    message: string,
    readonly offset = 0,
  ) {
    super(message);
  }
}
