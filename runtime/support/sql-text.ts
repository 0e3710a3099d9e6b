// The words of a statement, apart from its strings, quoted names and comments.

const TOKEN = /'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|--.*|\/\*[\s\S]*?(?:\*\/|$)|[:@]?[\w$.]+|\S/g;

export const tokensOf = (sql: string): string[] =>
  (sql.match(TOKEN) ?? []).filter((token) => !token.startsWith("--") && !token.startsWith("/*"));

/** `index` is a token's place in the text. */
export const withTokensReplaced = (sql: string, replace: (token: string, index: number) => string): string =>
  sql.replace(TOKEN, replace);

export const quotedName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** The fewest that any call of this function has. */
export function argumentCount(tokens: readonly string[], name: string): number {
  const open: { name?: string; count: number }[] = [];
  const counts: number[] = [];
  for (const [at, token] of tokens.entries()) {
    if (token === "(") open.push({ name: tokens[at - 1]?.toLowerCase(), count: 1 });
    const call = token === ")" ? open.pop() : open.at(-1);
    if (call && token === ",") call.count++;
    if (call?.name === name && token === ")") counts.push(call.count);
  }
  return counts.length > 0 ? Math.min(...counts) : 0;
}

/** SQLite would make a floating-point number of it. */
export function inexactInteger(sql: string): string | undefined {
  const tokens = tokensOf(sql);
  return tokens.find(
    (token, at) => /^\d{19,}$/.test(token) && BigInt(token) >= 2n ** 63n + (tokens[at - 1] === "-" ? 1n : 0n),
  );
}

/** Every word in lower case, with a table's name and quotes taken off. */
export const namesIn = (sql: string): Set<string> =>
  new Set(
    tokensOf(sql)
      .flatMap((token) => (/^["`[]/.test(token) ? token.slice(1, -1) : token.split(".")))
      .map((name) => name.toLowerCase()),
  );
