// The plugins whose rows make an image's timeline.
import type { LazyRows } from "../contract";
import type { Source } from "../forensics/evidence/sources";
import type { ImageSession } from "../forensics/sessions/session";
import { invalidArgument, messageOf, quoted } from "../support/errors";
import { eachRow, heldRows } from "../support/spill-file";
import type { Os } from "../targets/image/image";
import type { Row } from "./cells";
import { pluginRows, type QueryContext } from "./tables";

/** Other plugins only repeat their times. */
export const DATED: Readonly<Record<Os, readonly string[]>> = {
  linux: ["host", "pslist", "cmdscan", "dmesg", "bpf_programs", "cached_files"],
  windows: ["pslist", "netscan"],
  mac: ["pslist", "cmdscan"],
};

/** The plugin has a row for each place where a program is attached, but it was loaded once. */
const programLoads = (rows: LazyRows<Row>): LazyRows<Row> => {
  const loads = Array.from(Map.groupBy(eachRow(rows), ({ id }) => id).values(), (places): Row => {
    const [{ id, type, program = "", load_time, pid, name } = {}] = places;
    const targets = places.flatMap(({ target }) => (target === undefined ? [] : String(target))).join(", ");
    return {
      load_time,
      pid,
      name,
      summary: `${type} program ${id} ${program}`.trim() + (targets && `, on ${targets}`),
    };
  });
  return heldRows(loads);
};

/** A plugin that cannot be read makes the call partial. The rows last as long as `resources`. */
export async function imageSources(
  session: ImageSession,
  wanted: readonly string[] | undefined,
  context: QueryContext,
  resources: DisposableStack,
): Promise<Source[]> {
  const { call, forensics } = context;
  const os = await forensics.osOf(session, call);
  const dated = DATED[os];
  const unknown = wanted?.find((name) => !dated.includes(name));
  if (unknown !== undefined)
    throw invalidArgument(
      `${quoted(unknown)} gives no times on ${os} images`,
      `Choose plugins from ${dated.join(", ")}`,
    );
  const sources: Source[] = [];
  const failures: unknown[] = [];
  for (const name of new Set(wanted ?? dated)) {
    try {
      const rows = await pluginRows(name, session, context);
      resources.defer(() => rows.release());
      sources.push({ name, rows: name === "bpf_programs" ? programLoads(rows) : rows });
    } catch (error) {
      call.signal.throwIfAborted();
      failures.push(error);
      call.markPartial(messageOf(error));
    }
  }
  if (sources.length === 0 && failures.length > 0) throw failures[0];
  return sources;
}
