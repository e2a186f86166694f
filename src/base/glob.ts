/** Compiles a pattern in which `*` matches anything. Unlike a RegExp, it never backtracks. */
export function compileGlob(pattern: string): (text: string) => boolean {
  const [head = '', ...middle] = pattern.split('*');
  const tail = middle.pop();
  if (tail === undefined) return (text) => text === pattern;
  return (text) => {
    if (!text.startsWith(head)) return false;
    let position = head.length;
    for (const part of middle) {
      const found = text.indexOf(part, position);
      if (found < 0) return false;
      position = found + part.length;
    }
    return text.length - tail.length >= position && text.endsWith(tail);
  };
}

export const matchesGlob = (pattern: string, text: string) => compileGlob(pattern)(text);
