import { limits } from "../../../../generated/limits";
import type { BuiltinParams } from "../../../../generated/plugin-rows";
import { toHex } from "../../../contract";
import { TAR_END_BYTES, tarHeader, tarPadded } from "../../../formats/tar";
import { dentryPath, filesystemName, isBelow } from "../../../kernel/files";
import {
  cachedPages,
  fileTime,
  inodePaths,
  linksOf,
  livesInMemory,
  type Mounts,
  mountsOf,
  pageCount,
  regularInodes,
} from "../../../kernel/inodes";
import type { LinuxKernel, OnGap } from "../../../kernel/kernel";
import { orGap, required } from "../../../kernel/kernel";
import type { TypedObject } from "../../../memory/object";
import type { FileAttributes } from "../../../support/file-attributes";
import { CREDENTIAL_FILES, holdsCredentials, isCredentialPath } from "../../secrets";
import { baseName } from "../../triage/checks/paths";
import { copyFile, ScratchFile } from "../extraction";
import { builtinPlugin, FileOutput, type PluginContext, type PluginItem, type RowOf, Withheld } from "../plugin";

type Context = PluginContext<BuiltinParams["extract_files"]>;
type Row = RowOf<"extract_files">;

interface ChosenFile {
  readonly inode: TypedObject;
  readonly name: string;
  readonly size: number;
  readonly pages: number;
  readonly attributes: FileAttributes;
  /** False if only its disk has any of it. */
  readonly hasContent: boolean;
  readonly isWithheld: boolean;
}

const ARCHIVE = "files.tar";

function attributesOf(inode: TypedObject): FileAttributes {
  const time = (kind: "a" | "m"): number => Date.parse(fileTime(inode, kind) ?? "") || 0;
  const [mode, uid, gid] = [inode.number("i_mode"), inode.number("i_uid"), inode.number("i_gid")];
  return { mode, uid, gid, modified: time("m"), accessed: time("a") };
}

/** Containers and deleted files can share a name, and one must not overwrite the other. */
function uniqueName(name: string, { inode }: ChosenFile, taken: Set<string>): string {
  const unique = taken.has(name) ? `${name}.${toHex(inode.address)}` : name;
  taken.add(unique);
  return unique;
}

/** The first cached pages. Whatever is wrong with them is told when the file is copied. */
function startOf(kernel: LinuxKernel, inode: TypedObject): Buffer {
  const pages = cachedPages(kernel, inode, () => {})
    .take(CREDENTIAL_FILES.contentBytes / Number(kernel.pageSize))
    .flatMap(({ physical }) =>
      physical === undefined ? [] : [kernel.physical.read(physical, Number(kernel.pageSize)).bytes],
    );
  return Buffer.concat([...pages]);
}

/** The files and folders that some container has mounted under a credential's name, whatever the host calls them. */
function credentialMounts(mounts: Mounts, onGap: OnGap): TypedObject[] {
  return [...mounts.values()].flat().flatMap((mount) => {
    const root = orGap("A mount", onGap, () => {
      const dentry = required(mount, "mnt.mnt_root");
      const path = dentryPath(dentry, mount);
      return isCredentialPath(path) || isCredentialPath(`${path}/file`) ? dentry : undefined;
    });
    return root ? [root] : [];
  });
}

function* chosenFiles({ kernel, params, onGap, withholdsCredentials }: Context): Generator<ChosenFile | undefined> {
  const mounts = mountsOf(kernel, onGap);
  const roots = withholdsCredentials ? credentialMounts(mounts, onGap) : [];
  const isCredential = (inode: TypedObject, paths: readonly string[]): boolean =>
    paths.some(isCredentialPath) ||
    roots.some(
      (root) =>
        root.integer("d_sb") === inode.integer("i_sb") && linksOf(inode, onGap).some((link) => isBelow(link, root)),
    ) ||
    holdsCredentials(startOf(kernel, inode));
  const isWanted = (path: string): boolean => path === params.path || path === `${params.path} (deleted)`;
  let room = limits.linux_extracted_bytes;
  for (const inode of regularInodes(kernel, onGap)) {
    yield undefined;
    if ((params.virtual_address ?? inode.address) !== inode.address) continue;
    const file = orGap(`The file at ${toHex(inode.address)}`, onGap, () => {
      const paths = inodePaths(inode, mounts, onGap);
      const name = params.path === undefined ? (paths[0] ?? `inode-${toHex(inode.address)}`) : paths.find(isWanted);
      if (name === undefined) return undefined;
      const size = inode.number("i_size");
      const hasContent = size === 0 || livesInMemory(inode) || required(inode, "i_mapping").number("nrpages") > 0;
      const isWithheld = withholdsCredentials === true && size !== 0 && isCredential(inode, paths);
      return {
        inode,
        name,
        size,
        pages: pageCount(kernel, inode),
        attributes: attributesOf(inode),
        hasContent,
        isWithheld,
      };
    });
    if (file?.isWithheld) {
      yield file;
      continue;
    }
    if (file?.hasContent && (file.size < 0 || file.size > room)) {
      onGap(`${file.name} was left out: its ${file.size} bytes would pass the limit linux_extracted_bytes.`);
      continue;
    }
    if (file?.hasContent) room -= file.size;
    yield file;
  }
}

const withheld = ({ name, pages }: ChosenFile): PluginItem<Row>[] => [
  new Withheld(name),
  { file: "Withheld: it holds credentials", name, pages },
];

function* separately(context: Context, file: ChosenFile, names: Set<string>): Generator<PluginItem<Row>> {
  if (file.isWithheld) return yield* withheld(file);
  const { name, size, pages } = file;
  if (!file.hasContent) {
    const isOverlay = filesystemName(required(file.inode, "i_sb")) === "overlay";
    const why = isOverlay
      ? "overlayfs keeps its pages in a layer; find that file by name with memory_list_dumpable_files"
      : `none of its ${pages} pages is in memory`;
    context.onGap(`${name} was not extracted: ${why}.`);
    return yield { file: `Not extracted: ${why}`, name, pages, cached_pages: 0 };
  }
  using output = new ScratchFile();
  output.resize(size);
  const copied = yield* copyFile(context, file, output, 0);
  const artifact = uniqueName(baseName(name) || `inode-${toHex(file.inode.address)}`, file, names);
  yield new FileOutput(artifact, output.path, file.attributes);
  yield { file: artifact, name, pages, cached_pages: copied };
}

function* archived(context: Context): Generator<PluginItem<Row>> {
  using output = new ScratchFile();
  const names = new Set<string>();
  let end = 0;
  for (const file of chosenFiles(context)) {
    if (!file?.hasContent) {
      yield undefined;
      continue;
    }
    if (file.isWithheld) {
      yield* withheld(file);
      continue;
    }
    const header = tarHeader(uniqueName(file.name, file, names), file.size, file.attributes);
    output.write(header, end);
    const copied = yield* copyFile(context, file, output, end + header.length);
    end += header.length + tarPadded(file.size);
    yield { file: ARCHIVE, name: file.name, pages: file.pages, cached_pages: copied };
  }
  output.resize(end + TAR_END_BYTES);
  if (end > 0) yield new FileOutput(ARCHIVE, output.path);
}

export const plugin = builtinPlugin("extract_files", function* (context) {
  if ((context.params.path ?? context.params.virtual_address) === undefined) return yield* archived(context);
  const names = new Set<string>();
  for (const file of chosenFiles(context)) yield* file ? separately(context, file, names) : [undefined];
});
