// A picture of an address space: one bar for each file or run of anonymous memory, and the holes between them.
import { limits } from "../../../generated/limits";
import type { MapsRow } from "../../../generated/tools/maps";
import { toHex } from "../../contract";
import { sizeText } from "../../heap/resident";
import type { Wire } from "../calls";
import { type Content, type Html, html, leftOut, note, plural } from "../html";

type Region = Wire<MapsRow>;

/** By class in style.css. */
const ACCESS = {
  code: "Executable",
  data: "Writable",
  constant: "Read-only",
  both: "Writable and executable",
  closed: "No access, or not recorded",
};
type Access = keyof typeof ACCESS;

function accessOf({ perms }: Region): Access {
  if (perms.includes("x")) return perms.includes("w") ? "both" : "code";
  if (perms.includes("w")) return "data";
  return perms.includes("r") ? "constant" : "closed";
}

interface Run {
  readonly start: bigint;
  end: bigint;
  readonly path: string;
  readonly regions: Region[];
  /** The end of the run before it. */
  readonly holeStart: bigint;
}

/** Smaller holes are only padding. */
const NOTABLE_HOLE_BYTES = 16n << 20n;
const PEBIBYTE = 1n << 50n;
/** The logarithm at which a bar has no length: a little under one page. */
const SHORTEST_BITS = 11;

function runsOf(regions: readonly Region[]): Run[] {
  const runs: Run[] = [];
  for (const region of regions) {
    const [start, end, last] = [BigInt(region.start), BigInt(region.end), runs.at(-1)];
    if (last?.path === region.path && start - last.end < NOTABLE_HOLE_BYTES) {
      last.end = end;
      last.regions.push(region);
    } else runs.push({ start, end, path: region.path, regions: [region], holeStart: last?.end ?? 0n });
  }
  return runs;
}

const bytesIn = (regions: readonly Region[]): number => regions.reduce((sum, { size }) => sum + size, 0);
const lengthOf = (bytes: number): number => Math.max(1, Math.log2(bytes) - SHORTEST_BITS);

function bar(regions: readonly Region[], longest: number): Html {
  const total = bytesIn(regions);
  let x = 0;
  const parts = [...Map.groupBy(regions, accessOf)].map(([access, same]) => {
    const width = (((100 * lengthOf(total)) / longest) * bytesIn(same)) / (total || 1);
    x += width;
    return html`<rect class="${access}" x="${(x - width).toFixed(2)}%" width="${width.toFixed(2)}%" height="100%"><title>${ACCESS[access]}: ${sizeText(bytesIn(same))}</title></rect>`;
  });
  return html`<svg>${parts}</svg>`;
}

/** `marks` has addresses to point out, by what they are. */
export function addressSpaceHtml(
  regions: readonly Region[],
  marks: Readonly<Record<string, string | undefined>>,
): Content {
  if (regions.length === 0) return note("No memory region is recorded.");
  const points = Object.entries(marks).flatMap(([what, address]) => (address ? { what, at: BigInt(address) } : []));
  const within = (start: bigint, end: bigint): typeof points => points.filter(({ at }) => at >= start && at < end);
  const pointers = (start: bigint, end: bigint): Content =>
    within(start, end).map(({ what, at }) => html` <span class="badge high">${what} ${toHex(at)}</span>`);
  const hole = (start: bigint, end: bigint): Content =>
    (end - start >= NOTABLE_HOLE_BYTES || within(start, end).length > 0) &&
    html`<li class="hole"><div>${end - start > PEBIBYTE ? "Over 1 PiB" : sizeText(Number(end - start))} with no known region${pointers(start, end)}</div></li>`;

  const runs = runsOf(regions);
  const worth = new Map(
    runs.map((run) => [run, within(run.holeStart, run.end).length > 0 ? Number.MAX_VALUE : bytesIn(run.regions)]),
  );
  const kept = new Set(runs.toSorted((a, b) => (worth.get(b) ?? 0) - (worth.get(a) ?? 0)).slice(0, limits.report_rows));
  const shown = runs.filter((run) => kept.has(run));
  const longest = Math.max(...shown.map((run) => lengthOf(bytesIn(run.regions))));
  const items = shown.map(({ start, end, path, regions: own, holeStart }) => {
    const name = path ? html`<strong title="${path}">${path.split(/[\\/]/).at(-1) || path}</strong>` : "anonymous";
    const count = own.length > 1 && ` in ${plural(own.length, "region")}`;
    return html`${hole(holeStart, start)}<li><code>${toHex(start)}</code>${bar(own, longest)}<div>${name} <span class="quiet">${sizeText(bytesIn(own))}${count}</span>${pointers(start, end)}</div></li>\n`;
  });
  const beyond = within(runs.at(-1)?.end ?? 0n, 1n << 64n).length > 0;
  const legend = [...Map.groupBy(regions, accessOf)].map(
    ([access, same]) =>
      html`<li><svg><rect class="${access}" width="100%" height="100%"/></svg>${ACCESS[access]} <span class="quiet">${sizeText(bytesIn(same))}</span></li>`,
  );
  return [
    note(
      `${sizeText(bytesIn(regions))} in ${plural(regions.length, "region")}, lowest address first. A bar's length is the logarithm of its size.`,
    ),
    leftOut(shown.length, runs.length, "bars", "The largest are kept; maps gives every region."),
    html`<ul class="legend">${legend}</ul>`,
    html`<ol class="space">${items}${beyond && html`<li class="hole"><div>Above every region${pointers(runs.at(-1)?.end ?? 0n, 1n << 64n)}</div></li>`}</ol>`,
  ];
}
