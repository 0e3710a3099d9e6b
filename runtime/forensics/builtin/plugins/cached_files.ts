import { toHex } from "../../../contract";
import { descriptorsOf, filePath, inodeType } from "../../../kernel/files";
import { fileTime, inodePaths, mountsOf, pageCount, regularInodes } from "../../../kernel/inodes";
import type { LinuxKernel } from "../../../kernel/kernel";
import { orGap, required } from "../../../kernel/kernel";
import type { TypedObject } from "../../../memory/object";
import { builtinPlugin, type PluginContext, perProcess, type RowOf } from "../plugin";

type Row = RowOf<"cached_files">;

const inodeRow = (kernel: LinuxKernel, inode: TypedObject, path: string | undefined): Row => ({
  path,
  virtual_address: inode.address,
  size: inode.number("i_size"),
  pages: pageCount(kernel, inode),
  cached_pages: required(inode, "i_mapping").number("nrpages"),
  uid: inode.number("i_uid"),
  gid: inode.number("i_gid"),
  mode: (inode.number("i_mode") & 0o7777).toString(8).padStart(4, "0"),
  modify_time: fileTime(inode, "m"),
  change_time: fileTime(inode, "c"),
  access_time: fileTime(inode, "a"),
});

function* openFiles({ kernel, onGap }: PluginContext, task: TypedObject): Generator<Row | undefined> {
  const seen = new Set<bigint>();
  for (const { fd, file } of descriptorsOf(kernel, task, onGap)) {
    yield orGap(`Descriptor ${fd}`, onGap, () => {
      const inode = required(file, "f_inode");
      if (inodeType(inode) !== "REG" || seen.has(inode.address)) return undefined;
      seen.add(inode.address);
      return inodeRow(kernel, inode, filePath(kernel, file));
    });
  }
}

function* allFiles({ kernel, onGap }: PluginContext): Generator<Row | undefined> {
  const mounts = mountsOf(kernel, onGap);
  for (const inode of regularInodes(kernel, onGap)) {
    const rows = orGap(`The file at ${toHex(inode.address)}`, onGap, () => {
      const paths = inodePaths(inode, mounts, onGap);
      return (paths.length > 0 ? paths : [undefined]).map((path) => inodeRow(kernel, inode, path));
    });
    yield* rows ?? [undefined];
  }
}

export const plugin = builtinPlugin("cached_files", (context) =>
  context.params.pid === undefined ? allFiles(context) : perProcess(context, (task) => openFiles(context, task)),
);
