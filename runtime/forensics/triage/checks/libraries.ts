// Libraries that were forced into a process, or that no installed file accounts for.
import { ageOf, type HostTimes } from "./ages";
import type { Finding } from "./finding";
import {
  baseName,
  DELETED,
  isHiddenPath,
  isPackagePath,
  isScratchPath,
  isTemporaryPath,
  isUnpackedPath,
} from "./paths";
import { byPid, type Reason, type Tables } from "./rows";

type Library = Tables["library_origins"][number];

/** Allocators, sanitizers and wrappers that are made to be preloaded. */
const MADE_TO_PRELOAD =
  /^(lib)?(jemalloc|tcmalloc|mimalloc|hardened_malloc|tbbmalloc|[almt]san|ubsan|faketime|fakeroot|fakechroot|eatmydata|stdbuf|nss_wrapper|snoopy|jsig|gomp|iomp|mozsandbox|vgpreload|arm(mem|cofi))/;
/** These unpack the native parts of a package into the temporary folder, and often delete them once loaded. */
const UNPACKING_RUNTIME = /^(lib)?(jvm|j9jit|coreclr|clrjit|bun|deno)\b/;

function judgePreload(library: Library, host: HostTimes | undefined): Reason {
  const { path, preloaded_by, upgraded, uid, from_package } = library;
  const isNew = ageOf(library, host) === "new" && !upgraded;
  if (path.startsWith("/memfd:")) return ["high", "It exists only in memory."];
  if (isScratchPath(path) && !isUnpackedPath(path)) return ["high", "It lies in a folder for temporary files."];
  if (path.endsWith(DELETED) && !upgraded) return ["high", "Its file was deleted."];
  if (baseName(path).startsWith(".")) return ["high", "Its name is hidden."];
  if (MADE_TO_PRELOAD.test(baseName(path)) && !isNew && (!uid || !preloaded_by?.startsWith("/")))
    return ["low", "A library of this name is made to be preloaded."];
  if (preloaded_by?.startsWith("/")) return ["high", "That puts it into every program that starts."];
  if (from_package && isPackagePath(path) && !isNew) return ["low", "It seems to come from a package."];
  return [library.base || isHiddenPath(path) ? "medium" : "low", "No package seems to account for it."];
}

export function preloadedLibraries({ library_origins, host }: Tables): Finding[] {
  return library_origins.flatMap((library) => {
    const { pid, name, path, base, preloaded_by, change_time } = library;
    if (!preloaded_by) return [];
    const [severity, why] = judgePreload(library, host[0]);
    const what = base
      ? `A library was loaded through ${preloaded_by}.`
      : `${preloaded_by} names a library that is not loaded.`;
    const evidence = { path, start: base, time: change_time };
    return { kind: "preloaded_library", severity, pid, name, summary: `${what} ${why}`, evidence };
  });
}

function judgeOrigin({ path, upgraded, runtime = "", preloaded_by }: Library): Reason {
  const isDeleted = path.endsWith(DELETED);
  if (path.startsWith("/memfd:"))
    return ["high", "It loaded a library from a memfd, a file that exists only in memory."];
  if (upgraded) return ["low", "A library that it loaded was replaced or removed, probably by an upgrade."];
  const what = isDeleted ? "A library that it loaded was deleted" : "It loaded a library from a temporary folder";
  const isUnpacked = isUnpackedPath(path) || (UNPACKING_RUNTIME.test(runtime) && /^\/(var\/)?tmp\//.test(path));
  if (isUnpacked && !preloaded_by) return ["low", `${what}, as happens where a program unpacks its own.`];
  return [isTemporaryPath(path) && (isDeleted || isHiddenPath(path)) ? "high" : "medium", `${what}.`];
}

/** One upgrade leaves many deleted libraries in a process, and the first stands for them all. */
export function strayLibraries({ library_origins, executables }: Tables): Finding[] {
  const programs = byPid(executables);
  const excused = new Set<number | undefined>();
  return library_origins.flatMap((library) => {
    const { pid, name, path, base, preloaded_by } = library;
    const isDeleted = path.endsWith(DELETED);
    const isToldElsewhere = preloaded_by || isTemporaryPath(programs.get(pid ?? 0)?.path ?? "");
    if (!base || (!isDeleted && isToldElsewhere)) return [];
    const [severity, summary] = judgeOrigin(library);
    if (severity === "low" && excused.has(pid)) return [];
    if (severity === "low") excused.add(pid);
    const kind = isDeleted ? "deleted_library" : "temporary_library";
    return { kind, severity, pid, name, summary, evidence: { path, start: base } };
  });
}
