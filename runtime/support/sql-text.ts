// The words of a statement, apart from its strings, quoted names and comments.
import { oddSpace } from "./text-file";

const TOKEN = /'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^\]]*\]|--.*|\/\*[\s\S]*?(?:\*\/|$)|[:@]?[\w$.]+|\S/g;

export const tokensOf = (sql: string): string[] =>
  (sql.match(TOKEN) ?? []).filter((token) => !token.startsWith("--") && !token.startsWith("/*"));

/** `index` is a token's place in the text. */
export const withTokensReplaced = (sql: string, replace: (token: string, index: number) => string): string =>
  sql.replace(TOKEN, replace);

export const quotedName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** Adds a last argument to each call that `takesIt` chooses by its name and how many it has. */
export function withLastArgument(
  sql: string,
  argument: string,
  takesIt: (name: string, count: number) => boolean,
): string {
  const open: { name: string; count: number }[] = [];
  let last = "";
  return withTokensReplaced(sql, (token) => {
    const previous = last;
    last = token;
    if (token === "(") open.push({ name: previous.toLowerCase(), count: 1 });
    const call = token === ")" ? open.pop() : open.at(-1);
    if (call && token === ",") call.count++;
    return call && token === ")" && previous !== "(" && takesIt(call.name, call.count) ? `, ${argument})` : token;
  });
}

/** Such as a no-break space, which SQLite takes for a letter. */
export const oddSpaceIn = (sql: string): string | undefined =>
  oddSpace(withTokensReplaced(sql, (token) => (/^(['"`[]|--|\/\*)/.test(token) ? "" : token)));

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
