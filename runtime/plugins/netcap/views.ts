// A recording as Lua sees it. These field names are public.

import type { ScriptValue } from "../../script/plugins/interface";
import {
  DIRECTIONS,
  type Direction,
  failure,
  hasGap,
  isStream,
  type Packet,
  type Recording,
  showEndpoint,
} from "./model";
import { invalid, LIMITS, type Options } from "./options";

/** Bytes that followed each other with nothing missing between them. */
interface Run {
  readonly connection: number;
  readonly direction: Direction;
  /** Bytes before it in its direction, those of gaps of known size included. */
  readonly offset: number;
  /** Each packet's number in the recording, and where it begins in the run. */
  readonly parts: { readonly number: number; readonly start: number; readonly packet: Packet }[];
  size: number;
}

/** Joins calls into runs. A gap ends a run, and so does the end of a datagram. */
export function runsOf({ packets, connections }: Recording, wanted: (packet: Packet) => boolean): Run[] {
  const runs: Run[] = [];
  const flows = new Map<string, { offset: number; run?: Run }>();
  for (const [index, packet] of packets.entries()) {
    if (!wanted(packet)) continue;
    const { connection, direction, data, length = 0 } = packet;
    const key = `${connection} ${direction}`;
    const flow = flows.get(key) ?? { offset: 0 };
    flows.set(key, flow);
    if (!flow.run) {
      flow.run = { connection, direction, offset: flow.offset, parts: [], size: 0 };
      runs.push(flow.run);
    }
    flow.run.parts.push({ number: index + 1, start: flow.run.size, packet });
    flow.run.size += data.length;
    flow.offset += length;
    const socket = connections[connection - 1];
    if (hasGap(packet) || !socket || !isStream(socket)) flow.run = undefined;
  }
  return runs;
}

const bytesOf = ({ parts }: Run): Buffer => Buffer.concat(parts.map(({ packet }) => packet.data));

/** The gap that ends a run, if one does. It has no `length` if its size is unknown. */
function gapAfter({ parts, offset, size }: Run): { offset: number; length?: number } | undefined {
  const last = parts.at(-1)?.packet;
  if (!last || !hasGap(last)) return undefined;
  return { offset: offset + size, length: last.length === undefined ? undefined : last.length - last.data.length };
}

interface Match {
  readonly connection: number;
  readonly direction: Direction;
  readonly offset: number;
  /** The packet in which it begins. */
  readonly packet: number;
  readonly context: Uint8Array;
}

const CONTEXT_BYTES = 32;

function lowerAscii(bytes: Uint8Array): Buffer {
  const lower = Buffer.from(bytes);
  for (let at = 0; at < lower.length; at++) {
    const byte = lower[at] ?? 0;
    if (byte >= 0x41 && byte <= 0x5a) lower[at] = byte | 0x20;
  }
  return lower;
}

/** Every occurrence, overlapping ones too. None spans a gap. */
export function* matchesIn(runs: readonly Run[], pattern: Uint8Array, ignoreCase: boolean): Generator<Match> {
  const needle = ignoreCase ? lowerAscii(pattern) : pattern;
  for (const run of runs) {
    const { connection, direction, parts } = run;
    const bytes = bytesOf(run);
    const haystack = ignoreCase ? lowerAscii(bytes) : bytes;
    let part = 0;
    for (let at = haystack.indexOf(needle); at >= 0; at = haystack.indexOf(needle, at + 1)) {
      while ((parts[part + 1]?.start ?? Infinity) <= at) part++;
      const context = Buffer.from(bytes.subarray(Math.max(0, at - CONTEXT_BYTES), at + needle.length + CONTEXT_BYTES));
      yield { connection, direction, offset: run.offset + at, packet: parts[part]?.number ?? 0, context };
    }
  }
}

type Fields = Record<string, ScriptValue>;

const showTime = (time?: number): string | undefined =>
  time === undefined
    ? undefined
    : new Date(Math.floor(time / 1000)).toISOString().replace("Z", `${String(time % 1000).padStart(3, "0")}Z`);

/** The packets that the options `connection` and `direction` keep. */
export function filterOf({ connections }: Recording, options: Options): (packet: Packet) => boolean {
  const id = options.integer("connection", 1);
  const direction = options.choice("direction", DIRECTIONS);
  if (id !== undefined && id > connections.length)
    throw failure("not_found", `There is no connection ${id}. See netcap.connections().`);
  return (packet) =>
    packet.connection === (id ?? packet.connection) && packet.direction === (direction ?? packet.direction);
}

const noTraffic = (): { sent: number; received: number; packets: number; gaps: number } => ({
  sent: 0,
  received: 0,
  packets: 0,
  gaps: 0,
});

function addTraffic(totals: ReturnType<typeof noTraffic>, packet: Packet): ReturnType<typeof noTraffic> {
  totals[packet.direction === "send" ? "sent" : "received"] += packet.length ?? 0;
  totals.packets++;
  if (hasGap(packet)) totals.gaps++;
  return totals;
}

export const summaryOf = ({ pid, started, connections, packets, warnings }: Recording): Fields => ({
  pid,
  started: showTime(started),
  connections: connections.length,
  ...packets.reduce(addTraffic, noTraffic()),
  complete: warnings.length === 0,
  warnings,
});

/** The rows that `skip` and `limit` keep. */
function page<Row>(rows: Iterable<Row>, options: Options, partial: (why: string) => void): Row[] {
  const skip = options.integer("skip", 0) ?? 0;
  const limit = options.integer("limit", 1, LIMITS.mostRows) ?? LIMITS.defaultRows;
  const kept = [
    ...Iterator.from(rows)
      .drop(skip)
      .take(limit + 1),
  ];
  if (kept.length > limit) partial(`netcap has more rows. Go on with skip = ${skip + limit}.`);
  return kept.slice(0, limit);
}

export type View = (recording: Recording, options: Options, partial: (why: string) => void) => ScriptValue;

export const connectionsOf: View = ({ connections, packets }, options, partial) => {
  const traffic = Map.groupBy(packets, ({ connection }) => connection);
  return page(connections, options, partial).map(({ id, fd, protocol, role, local, remote, opened, closed }) => ({
    id,
    fd,
    protocol,
    role,
    local_address: local?.address,
    local_port: local?.port,
    remote_address: remote?.address,
    remote_port: remote?.port,
    opened: showTime(opened),
    closed: showTime(closed),
    ...(traffic.get(id) ?? []).reduce(addTraffic, noTraffic()),
  }));
};

export const packetsOf: View = (recording, options, partial) => {
  const wanted = filterOf(recording, options);
  const entries = recording.packets.entries().filter(([, packet]) => wanted(packet));
  let room = options.integer("max_bytes", 0, LIMITS.mostStreamBytes) ?? LIMITS.defaultStreamBytes;
  return page(entries, options, partial).map(([index, packet]) => {
    const { connection, direction, time, call, length, peer } = packet;
    const data = packet.data.subarray(0, room);
    room -= data.length;
    if (data.length < packet.data.length) partial("netcap cut the packets' data at max_bytes. Raise it, or use skip.");
    const fields = { connection, direction, call, length, data, gap: hasGap(packet) };
    return { number: index + 1, time: showTime(time), peer: showEndpoint(peer), ...fields };
  });
};

/** One direction of a connection, as pieces: bytes, or gaps. Bytes from either side of a gap are never joined. */
export const streamOf: View = (recording, options, partial) => {
  if (!options.integer("connection", 1) || !options.text("direction"))
    throw invalid('Name both, as in netcap.stream{connection = 1, direction = "send"}.');
  const from = options.integer("offset", 0) ?? 0;
  let room = options.integer("max_bytes", 1, LIMITS.mostStreamBytes) ?? LIMITS.defaultStreamBytes;
  const pieces: Fields[] = [];
  for (const run of runsOf(recording, filterOf(recording, options))) {
    const offset = Math.max(from, run.offset);
    const data = bytesOf(run).subarray(offset - run.offset);
    if (data.length > 0 && room > 0) pieces.push({ offset, data: Buffer.from(data.subarray(0, room)) });
    if (data.length > room) {
      partial(`netcap has more of this stream. Go on with offset = ${offset + room}.`);
      break;
    }
    room -= data.length;
    const gap = gapAfter(run);
    if (gap && gap.offset + (gap.length ?? 1) > from) pieces.push({ ...gap, gap: true });
  }
  return pieces;
};

function patternBytes(pattern: ScriptValue, isHex: boolean): Uint8Array {
  if (typeof pattern !== "string" && !(pattern instanceof Uint8Array)) throw invalid("Give a string to search for.");
  const digits = isHex ? String(pattern).replace(/\s/g, "") : "";
  if (!/^([0-9a-f]{2})*$/i.test(digits)) throw invalid('With hex, give pairs of digits, such as "de ad".');
  const bytes = isHex ? Buffer.from(digits, "hex") : Buffer.from(pattern);
  if (bytes.length > 0 && bytes.length <= LIMITS.patternBytes) return bytes;
  throw invalid(`Search for 1 to ${LIMITS.patternBytes} bytes.`);
}

export const searchFor =
  (pattern: ScriptValue): View =>
  (recording, options, partial) => {
    const runs = runsOf(recording, filterOf(recording, options));
    const matches = matchesIn(runs, patternBytes(pattern, options.flag("hex")), options.flag("ignore_case"));
    return page(matches, options, partial).map((match) => ({ ...match }));
  };
