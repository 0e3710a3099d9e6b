// Writes an archive for each system, and their checksums, to dist/release or to the folder that is named.
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import type { Platform } from "../../runtime/contract";
import { VERSION } from "../../runtime/support/self";
import { buildBinary } from "../build/binary";
import { checkSources } from "../build/check";
import { buildNative } from "../build/native";
import { thirdPartyLicences } from "./licences";

const ARCHIVERS: Readonly<Record<Platform, { extension: string; argv: readonly string[] }>> = {
  linux: { extension: "tar.xz", argv: ["tar", "--owner=0", "--group=0", "--mode=u=rwX,go=rX", "--sort=name", "-cJf"] },
  windows: { extension: "zip", argv: ["zip", "-qrX"] },
};

const root = join(import.meta.dir, "../..");
const output = resolve(process.argv[2] ?? join(root, "dist/release"));
const stage = mkdtempSync(join(tmpdir(), "pagewalk-release-"));
process.on("exit", () => rmSync(stage, { recursive: true, force: true }));

/** The manual's scripts are bundled apart, and reach the binary as text. */
async function browserInputs(): Promise<string[]> {
  const entrypoints = [...new Bun.Glob("*.ts").scanSync({ cwd: join(root, "codegen/manual/client"), absolute: true })];
  const { metafile } = await Bun.build({ entrypoints, metafile: true });
  return Object.keys(metafile?.inputs ?? {}).map((input) => resolve(input));
}

/** Makes the archive in the staging folder, and returns its name. */
async function pack(platform: Platform): Promise<string> {
  const { extension, argv } = ARCHIVERS[platform];
  const name = `pagewalk-${VERSION}-${platform}-x64`;
  buildNative(root, platform);
  const { path, inputs } = await buildBinary(root, platform);
  mkdirSync(join(stage, name));
  for (const file of [path, join(root, "LICENSE"), join(root, "NOTICE")])
    copyFileSync(file, join(stage, name, basename(file)));
  const licences = thirdPartyLicences(root, platform, [...inputs, ...(await browserInputs())]);
  writeFileSync(join(stage, name, "THIRD-PARTY-LICENSES.txt"), licences);
  await Bun.$`${argv} ${name}.${extension} ${name}`.cwd(stage);
  return `${name}.${extension}`;
}

const missing = ["tar", "xz", "zip"].find((program) => !Bun.which(program));
if (missing) throw new Error(`${missing} was not found. Install it.`);
checkSources(root);
const archives = await Promise.all([pack("linux"), pack("windows")]);
await Bun.$`sha256sum ${archives} > SHA256SUMS`.cwd(stage);
mkdirSync(output, { recursive: true });
for (const name of [...archives, "SHA256SUMS"]) {
  copyFileSync(join(stage, name), join(output, name));
  console.error(`Wrote ${join(output, name)}`);
}
