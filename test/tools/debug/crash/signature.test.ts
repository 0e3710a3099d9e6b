import { afterAll, beforeAll, expect } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { kernelCore } from "../../../support/cores";
import { root, scratchFolder } from "../../../support/folders";
import { binary, startServer } from "../../../support/server";
import { shared, testWithShared } from "../../../support/shared";
import { parcel, testWithCoresAnd } from "../../live/cores/parcel";

let server = null;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

const signatureOf = async (core_path) => (await server.call("crash_report", { core_path })).signature;
const signatureOfRun = (...argv) => signatureOf(kernelCore(argv));

testWithCoresAnd()("one bug keeps its signature across runs, threads and builds", async () => {
  const exe = parcel();
  const first = await signatureOfRun(exe);
  expect(first).toMatch(/^null_dereference:weigh:[0-9a-f]{12}$/);
  for (const argv of [[exe], [exe, "thread"], [parcel(["-DSHIFTED"])], [parcel(["-O2", "-no-pie"])]])
    expect(await signatureOfRun(...argv)).toBe(first);
});

testWithCoresAnd()("another line, caller or cause is another bug", async () => {
  const exe = parcel();
  const signatures = [];
  for (const way of ["", "other_line", "refund", "recursion"]) signatures.push(await signatureOfRun(exe, way));
  expect(new Set(signatures).size).toBe(4);
});

testWithCoresAnd()("a recursion has one signature wherever in its cycle the stack ends", async () => {
  const exe = parcel();
  const signatures = new Set();
  for (const kib of [256, 260, 264, 268, 272, 276])
    signatures.add(await signatureOfRun("sh", "-c", `ulimit -s ${kib} && exec "$0" recursion`, exe));
  expect([...signatures]).toEqual([expect.stringMatching(/^stack_overflow:open_box:/)]);
});

testWithCoresAnd()("a stripped program's offsets stand for names", async () => {
  const exe = parcel(["-s"]);
  const first = await signatureOfRun(exe);
  expect(first).toMatch(/^null_dereference:parcel\+0x\w+:/);
  expect([await signatureOfRun(exe, "thread"), (await signatureOfRun(exe, "other_line")) === first]).toEqual([
    first,
    false,
  ]);
});

testWithShared("windows/minidumps")("minidumps of different crashes have different signatures", async () => {
  const paths = [
    "windows/minidumps/test.dmp",
    "windows/minidumps/invalid-parameter.dmp",
    "dumps/windows-x64/write_av_non_canonical.dmp",
  ];
  const signatures = await Promise.all(paths.map((path) => signatureOf(shared(path))));
  for (const signature of signatures) expect(signature).toMatch(/^\w+:[\w.+-]+:[0-9a-f]{12}$/);
  expect(new Set(signatures).size).toBe(3);
});

testWithCoresAnd(
  "parallel",
  "jq",
  "zstd",
)("the guide's commands group a folder of dumps", async () => {
  const [exe, folder] = [parcel(), scratchFolder()];
  await Bun.$`mkdir ${folder}/dumps && echo text > ${folder}/dumps/notes`;
  for (const [index, way] of ["", "thread", "refund"].entries())
    await Bun.$`zstd -q ${kernelCore([exe, way])} -o ${folder}/dumps/${index}.zst`;
  const [, script] = /## Many dumps.*?```sh\n(.*?)```/s.exec(readFileSync(join(root, "docs/cores.md"), "utf8"));
  const env = { PATH: `${join(binary(), "..")}:${process.env.PATH}`, HOME: scratchFolder() };
  const { stdout } = Bun.spawnSync(["sh", "-c", script], { cwd: folder, env });
  expect(stdout.toString()).toMatch(/^2\tnull_dereference:weigh:\w+\t.*\n1\tnull_dereference:weigh:\w+\t.*2\.zst\n$/);
});
