import { expect } from "bun:test";
import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { condaPackage } from "../../support/conda";
import { fixture } from "../../support/fixtures";
import { root, scratchFolder } from "../../support/folders";
import { linuxImage, linuxTruth } from "../../support/images";
import { testIf, testWith } from "../../support/needs";
import { binary, startServer } from "../../support/server";
import { shared } from "../../support/shared";

const FLOOR = "2.17";
const GLIBC = ["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"];
const ENTER = `
  mount -t proc proc "$0/proc"
  for node in null urandom; do mount --bind /dev/$node "$0/dev/$node"; done
  mount -t devpts -o newinstance devpts "$0/dev/pts"
  ln -s pts/ptmx "$0/dev/ptmx"
  [ -z "$IMAGE" ] || mount --bind -o ro "$IMAGE" "$0/image"
  exec chroot "$0" /pagewalk --toolsets all`;

const canEnter = process.getuid() === 0 && Bun.which("micromamba") && Bun.which("unshare");
const NEEDS = "root, unshare and micromamba";

/** The server in a root that holds only it, the oldest glibc, `/vault` and perhaps `/image`. There is no shell. */
function startInBareRoot(image = "") {
  const libraries = join(condaPackage(`sysroot_linux-64=${FLOOR}`), "x86_64-conda-linux-gnu/sysroot/lib64");
  const bare = scratchFolder("root");
  for (const folder of ["lib64", "proc", "dev", "dev/pts", "tmp"]) mkdirSync(join(bare, folder));
  for (const file of ["dev/null", "dev/urandom", "image"]) writeFileSync(join(bare, file), "");
  for (const name of GLIBC) copyFileSync(join(libraries, name), join(bare, "lib64", name));
  copyFileSync(binary(), join(bare, "pagewalk"));
  copyFileSync(fixture("vault.c", ["-O2", "-static"]), join(bare, "vault"));
  const prefix = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER];
  return startServer([], { prefix, program: bare, env: { PAGEWALK_HOME: "/home", IMAGE: image } });
}

testWith("objdump")("no symbol is newer than the glibc that the manual states", async () => {
  for (const file of [binary(), join(root, "native/build/libpagewalk.so")]) {
    const needed = (await Bun.$`objdump -p ${file}`.text()).match(/(?<=GLIBC_)\S+/g);
    expect(needed).toContain("2.2.5");
    expect(needed.filter((version) => !(Number(version.split(".")[1]) <= Number(FLOOR.split(".")[1])))).toEqual([]);
  }
  expect(readFileSync(join(root, "docs/install.md"), "utf8")).toContain(`glibc ${FLOOR}`);
});

testIf(canEnter, NEEDS)(`the live and core tools need only glibc ${FLOOR}`, async () => {
  await using server = await startInBareRoot();
  const { pid } = await server.call("run", { command: "/vault", args: ["64"] });
  await server.call("child_io", { pid, wait_for: "ready\n" });
  const secret = { type: "i64", value: "123456789012" };
  const live = await server.call("mem_search", { pid, ...secret });
  expect(live).toMatchObject({ total: 1, complete: true });
  const { address } = live.rows[0];

  const { path: core_path } = await server.call("core_dump", { pid });
  expect((await server.call("mem_search", { core_path, ...secret })).rows).toMatchObject([{ address }]);
  expect(JSON.stringify(await server.call("backtrace", { core_path }))).toContain("read");

  await server.call("mem_write", { pid, address, type: "i64", value: "-42" });
  expect((await server.call("child_io", { pid, input: "\n", wait_for: "\n" })).stdout).toBe("balance -42\n");
  // The library came from memory, not from a copy in the home folder.
  expect(await server.call("maps", { pid: 1, limit: 1000 }).then(JSON.stringify)).toContain("memfd:libpagewalk.so");
});

testIf(canEnter && existsSync(shared("linux-images")), `${NEEDS}, and ../shared/linux-images`)(
  `the builtin image engine needs only glibc ${FLOOR}`,
  async () => {
    await using server = await startInBareRoot(linuxImage());
    const { engine, rows } = await server.callAll("memory_run_plugin", { image_path: "/image", plugin: "pslist" });
    expect(engine).toBe("builtin");
    expect(rows.map(({ pid }) => pid)).toEqual(linuxTruth().processes.map(({ pid }) => pid));
  },
);
