// The words of a statement, apart from its strings, quoted names and comments.

const TOKEN = /'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|--.*|\/\*[\s\S]*?(?:\*\/|$)|[\w$.]+|\S/g;
const QUOTED_ADDRESS = /^'(0x[0-9a-f]{1,16})'$/i;

export const placedTokensOf = (sql: string): RegExpExecArray[] =>
  [...sql.matchAll(TOKEN)].filter(([token]) => !token.startsWith("--") && !token.startsWith("/*"));

export const tokensOf = (sql: string): string[] => placedTokensOf(sql).map(([token]) => token);

export const quotedName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** The text of each `'0x…'`, which is how an answer shows an address. */
export const quotedAddresses = (sql: string): string[] =>
  tokensOf(sql).flatMap((token) => QUOTED_ADDRESS.exec(token)?.[1] ?? []);

export const withAddressesUnquoted = (sql: string, addresses: ReadonlySet<string>): string =>
  sql.replace(TOKEN, (token) =>
    token.startsWith("'") && addresses.has(token.slice(1, -1)) ? ` ${token.slice(1, -1)} ` : token,
  );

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
