import { expect, test } from "bun:test";
import { SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/sdk/types.js";
import Ajv from "ajv";
import { tools } from "../../../generated/registry";
import { startProcess } from "../../support/fixtures";
import { root } from "../../support/folders";
import { binary, startServer } from "../../support/server";
import { startWindowsServer, testWithWine } from "../../support/wine";

function expectSmallList(server) {
  expect(server.tools.length).toBeLessThanOrEqual(45);
  expect(JSON.stringify({ jsonrpc: "2.0", id: 1, result: { tools: server.tools } }).length).toBeLessThanOrEqual(75_000);
}

test("the default list has at most 45 tools in 75,000 characters", async () => {
  await using server = await startServer();
  expectSmallList(server);
});

testWithWine("so has the default list on Windows", async () => {
  await using server = await startWindowsServer();
  expectSmallList(server);
});

const argumentsIn = ({ properties = {}, items }) =>
  [...Object.values(properties), ...(items ? [items] : [])].flatMap((inner) => [inner, ...argumentsIn(inner)]);

test("output schemas are valid and name every field and column; defaults are in the descriptions", async () => {
  await using server = await startServer(["--toolsets", "all"]);
  const ajv = new Ajv();
  for (const { name, output, row } of tools) {
    const { outputSchema } = server.tools.find((listed) => listed.name === name);
    const { properties } = outputSchema;
    expect(ajv.validateSchema(outputSchema), name).toBe(true);
    expect(properties).toContainKeys([...Object.keys(output.shape), "complete", "warnings"]);
    if (row) expect(Object.keys(properties.rows.items.properties)).toEqual(Object.keys(row.shape));
  }
  const defaulted = server.tools
    .flatMap(({ inputSchema }) => argumentsIn(inputSchema))
    .filter((schema) => (schema.default ?? false) !== false);
  expect(defaulted.length).toBeGreaterThan(20);
  for (const schema of defaulted) expect(schema.description).toEndWith(` Default: ${JSON.stringify(schema.default)}.`);
});

test("an unknown tool is a protocol error, and one that is off is a failed call", async () => {
  await using server = await startServer();
  expect(await server.raw("mem_raed").catch((error) => error)).toMatchObject({
    code: -32602,
    message: expect.stringMatching(/not_found: .*did you mean mem_read/),
  });
  expect(await server.fail("hook_read")).toContain("--toolsets");
});

test("the docs name the protocol versions that are served", async () => {
  const guide = await Bun.file(`${root}/docs/calling.md`).text();
  const versions = /^## Protocol\n\n(.+?)\n\n/ms.exec(guide)[1].match(/\d{4}-\d\d-\d\d/g);
  expect(versions).toEqual(SUPPORTED_PROTOCOL_VERSIONS);
  await using server = startProcess([binary()]);
  for (const protocolVersion of [...versions, "2099-01-01"]) {
    const params = { protocolVersion, capabilities: {}, clientInfo: { name: "test", version: "0" } };
    await server.writeLine(JSON.stringify({ jsonrpc: "2.0", id: protocolVersion, method: "initialize", params }));
    const { result } = JSON.parse(await server.readLine());
    expect(result.protocolVersion).toBe(versions.includes(protocolVersion) ? protocolVersion : versions[0]);
  }
});
