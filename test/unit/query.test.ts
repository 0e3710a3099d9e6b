import { expect, test } from "bun:test";
import { ColumnSurvey } from "../../runtime/query/cells";
import { QueryDatabase } from "../../runtime/query/database";

const [FIRST, SECOND, USER] = ["0xffff888000001000", "0xffff888000002000", "0x7f0000001000"];
const LARGEST = "9223372036854775807";
const WIDE = ["0x1", "0x7fffffffffffffff", "0x8000000000000000", "0xffffffffffffffff"];
const TABLES = {
  nodes: [
    { id: 1, at: FIRST, next: SECOND, name: "a", time: "2024-05-01T12:00:00.000Z" },
    { id: 2, at: SECOND, next: USER, name: "Bash" },
    { id: 3, at: USER, name: "0x10" },
  ],
  signed: [{ n: LARGEST }, { n: "-1" }],
  pairs: [{ high: FIRST, low: USER }],
  wide: WIDE.map((v) => ({ v })),
};
const parameters = { kernel: BigInt(FIRST), middle: 1n << 63n, day: "yesterday" };

function cells(sql: string): unknown[] {
  const shapes = Object.entries(TABLES).map(([name, rows]) => {
    const survey = new ColumnSurvey();
    for (const row of rows) survey.add(row);
    return { name, columns: survey.columns };
  });
  const database = new QueryDatabase({ sql, parameters }, shapes);
  for (const name of database.tablesRead()) database.fill(name, TABLES[name]);
  return [...database.rows()].flatMap(Object.values);
}

const WALK = "WITH RECURSIVE c(x, d) AS (SELECT NULL, 0 UNION ALL SELECT at, id FROM nodes JOIN c ON id = d + 1)";

test.each([
  ["SELECT count(*) FROM nodes WHERE id < 0x7fffffffffffffff", [3]],
  ["SELECT n FROM signed WHERE n = 0x7fffffffffffffff", [LARGEST]],
  ["SELECT n & 0x7fffffffffffffff FROM signed", [LARGEST, LARGEST]],
  [`SELECT ${LARGEST}, at FROM nodes WHERE at = :kernel`, [LARGEST, FIRST]],
  ["SELECT coalesce(next, -1) FROM nodes", [SECOND, USER, -1]],
  ["SELECT id FROM nodes WHERE coalesce(next, -1) = -1", [3]],
  ["SELECT id FROM nodes WHERE coalesce(next, '0x0') = 0", [3]],
  [`SELECT id FROM nodes WHERE ${FIRST} IN (at, id)`, [1]],
  ["SELECT at & 0xf000 FROM nodes UNION SELECT 1 ORDER BY at & 0xf000", [1, 0x1000, 0x2000]],
  [`${WALK} SELECT x FROM c WHERE x IN ('${SECOND}', '${USER}')`, [SECOND, USER]],
  ["SELECT count(*) FROM (SELECT v FROM wide UNION SELECT at FROM nodes)", [7]],
  ["SELECT v FROM wide", WIDE],
  ["SELECT (next - at) / 4096 FROM nodes WHERE id = 1", [1]],
  ["SELECT at - low FROM nodes, pairs WHERE id = 3", [0]],
  ["SELECT at - next FROM nodes WHERE id = 2", ["0xffff098000001000"]],
  [
    "SELECT high - low, high & ~0xffff, -low, ~low FROM pairs",
    ["0xffff098000000000", "0xffff888000000000", -0x7f0000001000, -0x7f0000001001],
  ],
  ["SELECT (high & ~0xffff888000000000) = 0x1000, -high & 0xffff FROM pairs", [1, 0xf000]],
  ["SELECT id FROM nodes WHERE name REGEXP '(?i)^bash'", [2]],
  // An engine that backtracks gives up on the first alternative, and finds no match.
  [`SELECT '${"a".repeat(60)}!' REGEXP '^(a+)+$|!'`, [1]],
  ["SELECT 'a\u00a0b'", ["a\u00a0b"]],
])("%s", (sql, expected) => expect(cells(sql)).toEqual(expected));

test.each([
  ["SELECT v FROM wide WHERE v = -1", "unsigned"],
  ["SELECT at & (1 << 63) FROM nodes", "unsigned"],
  ["SELECT v + 1 FROM wide", "no addresses"],
  ["SELECT at * 1.0 FROM nodes", "past 63 bits"],
  ["SELECT printf('%s', at) FROM nodes", "past 63 bits"],
  [`${WALK} SELECT x >> 12 FROM c`, "past 63 bits"],
  ["SELECT (high - low) / 4096 FROM pairs", "past 63 bits"],
  ["SELECT (low - high) / 4096 FROM pairs", "cannot negate"],
  ["SELECT next - at FROM nodes", "cannot negate"],
  ["SELECT -at FROM nodes", "cannot negate"],
  ["SELECT address(~at) FROM nodes", "cannot negate"],
  ["SELECT ~at & ~0xfff FROM nodes", "cannot negate"],
  [`SELECT ~parse_address('${FIRST}')`, "cannot negate"],
  ["SELECT :kernel >> 12", "past 63 bits"],
  [`SELECT parse_address('${FIRST}') >> 12`, "past 63 bits"],
  ["SELECT id FROM nodes WHERE id < 0x8000000000000000", "past 63 bits"],
  ["SELECT id FROM nodes WHERE at < :middle", "between the user's and the kernel's"],
  ["SELECT id FROM nodes WHERE time > :day", "yesterday"],
  ["SELECT id FROM nodes WHERE name = 0x10", "may be text"],
  [`SELECT json_array('${USER}') ->> 0 = ${USER}`, "may be text"],
  ["SELECT concat(id, 'a'), concat(id, 'b', at) FROM nodes", "used as text"],
  ["SELECT json_set('{}', '$.a', at) FROM nodes", "used as text"],
  ["SELECT n FROM signed UNION ALL SELECT at FROM nodes", "holds addresses too"],
  ["SELECT 'a' REGEXP '(?=a)'", "lookaround"],
  ["SELECT id\u00a0FROM nodes", "no-break space"],
  ["SELECT id\u202fFROM nodes", "U+202F"],
])("%s is refused", (sql, reason) => expect(() => cells(sql)).toThrow(reason));
