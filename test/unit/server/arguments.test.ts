import { expect, test } from "bun:test";
import { argument } from "../../../runtime/codecs";
import { redact } from "../../../runtime/support/secrets/redaction";
import { shellQuote } from "../../../runtime/support/shell-words";

const refusal = (codec, value) => codec.safeParse(value).error?.issues[0].message;

test.each(["DE AD be ef", "deadbeef", "0xde,0xad,0xbe,0xef", "\\xde\\xad\\xbe\\xef", "0xdeadbeef", " de:ad:be:ef\n"])(
  "%j is the same bytes",
  (text) => expect(argument.bytes().parse(text).toHex()).toBe("deadbeef"),
);

test.each(["dea", "d e", "zz", "de ??", 1234])("%j is not bytes", (value) => {
  expect(refusal(argument.bytes(), value)).toContain("hex bytes");
});

test("64-bit integers are exact, and rounded ones are refused", () => {
  expect(argument.u64().parse("0xffff800012345679")).toBe(0xffff800012345679n);
  expect(argument.u64().parse("18446744073709551615")).toBe(2n ** 64n - 1n);
  expect(refusal(argument.u64(), "18446744073709551616")).toContain("between");
  for (const codec of [argument.u64(), argument.integer(), argument.address()])
    expect(refusal(codec, 2 ** 53)).toContain("2^53");
});

test("values sent as JSON text are accepted where the meaning is plain", () => {
  const codec = argument.record({
    n: argument.integer(),
    on: argument.bool(),
    list: argument.list(argument.offset()),
    map: argument.map(argument.text()),
    text: argument.text(),
    absent: argument.text().optional(),
  });
  const given = { n: "0x10", on: "false", list: '[8, "-0x8"]', map: '{"A": 1}', text: "[1]", absent: null };
  expect(codec.parse(given)).toEqual({ n: 16, on: false, list: [8n, -8n], map: { A: "1" }, text: "[1]" });
  for (const value of ["", "1.5", "1e3", true, [1]]) expect(refusal(argument.integer(), value)).toContain("integer");
  expect(refusal(argument.bool(), "yes please")).toContain("true or false");
});

const hidden = (value, by) => redact({ value, name: by }, [{ path: ["value"], by: by && "name" }], () => {}).value;

test.each([
  [["db", "--password=hunter2"]],
  [["db", "--api-key", "hunter2", "-v"]],
  [["db", "-Dapp.secret=hunter2"]],
  [["env", "accessToken=hunter2"]],
  [["tool.exe", "/password:hunter2"]],
  [["tool.exe", "/password", "hunter2", "/quiet"]],
  [["tool.exe", "/Token", "/hunter2+a=="]],
  [["powershell.exe", "-Password", "hunter2"]],
  [["cmd.exe", "/c", 'C:\\bin\\tool.exe /PASS "a hunter2"']],
  [["sh", "-c", "db --token 'x hunter2' --verbose"]],
  [["docker", "--env=DB_PASS=hunter2"]],
  [["curl", "-H", "Authorization: Bearer hunter2"]],
  [["git", "https://me:hunter2@example.com/a"]],
  [["curl", "https://example.com/?a=1&token=hunter2"]],
  [["db", "--password", "it's hunter2"]],
  [["pip", `https://me:${"hunter2".repeat(200)}@example.com/a`]],
  [["app", '{"password":"hunter2"}']],
  [["app", '--config={"a": 1, "api_key": "x\\" hunter2"}']],
  [["helm", "--set", "db[0].password=hunter2"]],
  [["sh", "-c", "(TOKEN=hunter2 app)"]],
  [["sh", "-c", "A=b=c=d app --token hunter2"]],
  [["sh", "-c", "app --token \\\n hunter2"]],
])("the secret in %j is hidden, as words and as a line", (words) => {
  for (const safe of [hidden(words).join(" "), hidden(shellQuote(words))]) {
    expect(safe).not.toContain("hunter2");
    expect(safe).toStartWith(words[0]);
  }
});

test("an escaped quote does not end a secret", () => {
  expect(hidden(String.raw`a.exe /password "a\" hunter2" /v`)).toBe("a.exe /password [redacted] /v");
  expect(hidden(String.raw`a.exe --token="a\\" "b c"`)).toBe('a.exe --token=[redacted] "b c"');
});

test("a variable with a plain name keeps its JSON but for the secret", () => {
  expect(hidden('{"user":"me","password":"hunter2"}', "CONFIG")).toBe('{"user":"me","password":"[redacted]"}');
});

test("ordinary names and options are left alone", () => {
  const words = ["app", "--keyboard", "us", "--monkey=1", "C:\\a b", "key", "value", "--token"];
  words.unshift("/run/secrets", "a", "/password", "/user:me", "/token", "/quiet");
  expect(hidden(words)).toEqual(words);
  expect(hidden(shellQuote(words))).toBe(shellQuote(words));
  for (const name of ["PWD", "OLDPWD", "PATH", "KEYMAP", "TOKENIZERS_PARALLELISM"]) expect(hidden("x", name)).toBe("x");
  for (const name of ["PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "apiKey", "MYSQL_PWD"])
    expect(hidden("x", name)).toBe("[redacted]");
});
