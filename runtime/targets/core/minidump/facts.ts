// What Breakpad and Crashpad add to a minidump: copies of files in /proc, and the program's annotations.
import { limits } from "../../../../generated/limits";
import { type Location, locationAt, type Minidump } from "../../../formats/minidump";
import { entriesOf, textOf } from "../../../formats/records";
import { splitTitle, toVariable } from "../../linux-facts";
import type { ProcessFacts } from "../../target";

const LONGEST_ANNOTATION = 20_480;
const STRING_TYPE = 1;

type Annotation = NonNullable<ProcessFacts["annotations"]>[number];

export function procFacts(dump: Minidump, exe: string | undefined): Omit<ProcessFacts, "threads"> {
  const strings = (stream: "linuxArguments" | "linuxEnvironment"): string[] | undefined =>
    dump.text(stream, limits.core_argument_bytes)?.replace(/\0+$/, "").split("\0");
  const status = dump.text("linuxStatus", limits.core_argument_bytes) ?? "";
  const field = (name: string): number | undefined => {
    const digits = new RegExp(`^${name}:\\s+(\\d{1,10})\\b`, "m").exec(status)?.[1];
    return digits === undefined ? undefined : Number(digits);
  };
  const [args, environment] = [strings("linuxArguments"), strings("linuxEnvironment")];
  const missing = [...(args ? [] : ["the arguments"]), ...(environment ? [] : ["the environment"])];
  const pid = field("Pid");
  return {
    ...(pid && pid < 2 ** 31 && { pid }),
    ppid: field("PPid"),
    uid: field("Uid"),
    args: args && splitTitle(args, (word) => word === exe),
    environment: environment?.filter((entry) => entry.includes("=")).map(toVariable),
    gaps: missing.length > 0 ? [`The minidump does not record ${missing.join(" or ")}.`] : [],
  };
}

/** The process's, and then each module's. After Crashpad's minidump_extensions.h. */
function* annotationsIn(dump: Minidump): Generator<Annotation> {
  const list = (location: Location, size: number): DataView[] => {
    const count = dump.record(location, 4)?.getUint32(0, true) ?? 0;
    return entriesOf(dump.bytes(location, 4 + size * Math.min(count, limits.core_modules)).subarray(4), size);
  };
  const text = (entry: DataView, at: number): string => {
    const offset = entry.getUint32(at, true);
    const size = dump.record({ offset, size: 4 }, 4)?.getUint32(0, true) ?? 0;
    return textOf(dump.bytes({ offset: offset + 4, size }, LONGEST_ANNOTATION));
  };
  function* dictionary(location: Location): Generator<Annotation> {
    for (const entry of list(location, 8)) yield { name: text(entry, 0), value: text(entry, 4) };
  }
  const info = dump.head("crashpad", 52);
  if (!info) return;
  yield* dictionary(locationAt(info, 36));
  for (const link of list(locationAt(info, 44), 12)) {
    const location = locationAt(link, 4);
    const module = dump.record(location, 28) ?? dump.record(location, 20);
    if (!module) continue;
    // On macOS these hold the messages of abort and of dyld.
    for (const entry of list(locationAt(module, 4), 4)) yield { name: "message", value: text(entry, 0) };
    yield* dictionary(locationAt(module, 12));
    for (const entry of module.byteLength > 20 ? list(locationAt(module, 20), 12) : [])
      yield { name: text(entry, 0), value: entry.getUint16(4, true) === STRING_TYPE ? text(entry, 8) : "<not text>" };
  }
}

export function annotationFacts(dump: Minidump): Pick<ProcessFacts, "annotations" | "gaps"> {
  const found = annotationsIn(dump)
    .take(limits.minidump_annotations + 1)
    .toArray();
  return {
    annotations: found.length > 0 ? found.slice(0, limits.minidump_annotations) : undefined,
    gaps:
      found.length > limits.minidump_annotations
        ? ["Annotations past the minidump_annotations limit are left out."]
        : [],
  };
}
