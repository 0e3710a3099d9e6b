// Loaded eBPF programs, as `bpftool prog` describes them, and the files of bpffs that keep them loaded.
import type { TypedObject } from "../../memory/object";
import { viewOf } from "../../memory/values";
import { listEntries } from "../containers";
import { filesystemName } from "../files";
import { inodePaths, type Mounts, mountsOf } from "../inodes";
import { type LinuxKernel, type OnGap, required } from "../kernel";
import { bootTime } from "../tasks";
import { counted, eachOf, enumName, isSymbol, items } from "./walks";

export interface BpfProgram {
  readonly id: number;
  readonly type: string;
  readonly program?: string;
  readonly tag: string;
  readonly load_time: string;
  readonly uid?: number;
  readonly bytes: number;
  readonly maps?: string;
  readonly helpers?: string;
}

const INSTRUCTION_BYTES = 8;
/** BPF_JMP | BPF_CALL, with no register: the call of a helper. */
const CALL_HELPER = 0x0085;
const MAX_USED_MAPS = 64;
/** Twice BPF_COMPLEXITY_LIMIT_INSNS, since the verifier adds some. */
const MOST_INSTRUCTIONS = 2_000_000;

/** The verifier turns a helper's number into its distance from `__bpf_call_base`. Those that it inlines leave no call. */
function helpersOf(kernel: LinuxKernel, program: TypedObject): string[] {
  const length = counted(program.number("len"), MOST_INSTRUCTIONS) * INSTRUCTION_BYTES;
  const view = viewOf(program.member("insnsi").read(0, length));
  const distances = new Set<number>();
  for (let at = 0; at < length; at += INSTRUCTION_BYTES) {
    if (view.getUint16(at, true) === CALL_HELPER) distances.add(view.getInt32(at + 4, true));
  }
  const base = kernel.global("__bpf_call_base", "u8").address;
  return [...distances].flatMap((distance) => {
    const symbol = kernel.symbols.at(base + BigInt(distance));
    return distance !== 0 && symbol?.address === base + BigInt(distance) ? symbol.name : [];
  });
}

export function describeProgram(kernel: LinuxKernel, program: TypedObject): BpfProgram {
  const aux = required(program, "aux");
  const maps = items(aux.member("used_maps"), counted(aux.number("used_map_cnt"), MAX_USED_MAPS * 4));
  return {
    id: aux.number("id"),
    type: enumName(program.member("type"), "BPF_PROG_TYPE_"),
    program: aux.text("name") || undefined,
    tag: program.bytes("tag").toHex(),
    load_time: new Date(Number((bootTime(kernel) + aux.integer("load_time")) / 1_000_000n)).toISOString(),
    uid: aux.follow("user")?.number("uid"),
    bytes: program.number("len") * INSTRUCTION_BYTES,
    maps: Array.from(maps, (map) => required(map).number("id")).join(",") || undefined,
    helpers: helpersOf(kernel, program).sort().join(",") || undefined,
  };
}

/** Each file of bpffs that holds a program, or a link to one. */
export function pinnedPrograms(kernel: LinuxKernel, onGap: OnGap): Iterable<{ program: TypedObject; path: string }> {
  let mounts: Mounts | undefined;
  const filesystems = (): Iterable<TypedObject> =>
    listEntries(kernel.global("super_blocks", "list_head"), "super_block", "s_list", onGap);
  return eachOf("filesystem", onGap, filesystems, function* (superBlock) {
    if (filesystemName(superBlock) !== "bpf") return;
    for (const inode of listEntries(superBlock.member("s_inodes"), "inode", "i_sb_list", onGap)) {
      const [operations, own] = [inode.integer("i_op"), inode.member("i_private")];
      const program = isSymbol(kernel, operations, "bpf_link_iops")
        ? own.as("bpf_link*").follow()?.follow("prog")
        : isSymbol(kernel, operations, "bpf_prog_iops") && own.as("bpf_prog*").follow();
      if (!program) continue;
      mounts ??= mountsOf(kernel, onGap);
      for (const path of inodePaths(inode, mounts, onGap)) yield { program, path };
    }
  });
}
