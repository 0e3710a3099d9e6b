// Exports a recording as pcapng.
import {
  MOST_SEGMENT_BYTES,
  mostDatagramBytes,
  TCP,
  tcpFrame,
  udpFrame,
  type WireEnd,
  type WireEnds,
  wireEndChooser,
} from "./frames";
import { type Connection, type Direction, isStream, NO_BYTES, type Packet, type Recording } from "./model";

// The pcapng container: one section, and one interface of raw IP with times in microseconds.

interface Frame {
  readonly time: number;
  readonly bytes: Uint8Array;
  /** Bytes of the frame that were not captured. */
  readonly missing?: number;
  readonly comment?: string;
}

const BLOCK = { section: 0x0a0d0d0a, interface: 1, packet: 6 } as const;
const BYTE_ORDER_MAGIC = 0x1a2b3c4d;
const LINKTYPE_RAW = 101;
const OPTION_COMMENT = 1;
const MOST_OPTION_BYTES = 0xffff;

function words(...values: number[]): Buffer {
  const bytes = Buffer.alloc(values.length * 4);
  for (const [index, value] of values.entries()) bytes.writeUInt32LE(value, index * 4);
  return bytes;
}

const padded = (bytes: Uint8Array): Uint8Array[] => [bytes, new Uint8Array(-bytes.length & 3)];

function block(type: number, fields: Uint8Array[], comment?: string): Buffer {
  const text = Buffer.from(comment ?? "").subarray(0, MOST_OPTION_BYTES);
  const options = comment ? [words(OPTION_COMMENT + text.length * 0x10000), ...padded(text), words(0)] : [];
  const size = [...fields, ...options].reduce((sum, part) => sum + part.length, 12);
  return Buffer.concat([words(type, size), ...fields, ...options, words(size)]);
}

function pcapng(frames: Iterable<Frame>, comment: string): Uint8Array {
  const blocks = [
    block(BLOCK.section, [words(BYTE_ORDER_MAGIC, 1, 0xffffffff, 0xffffffff)], comment),
    block(BLOCK.interface, [words(LINKTYPE_RAW, 0)]),
  ];
  for (const { time, bytes, missing = 0, comment } of frames) {
    const header = words(0, Math.floor(time / 2 ** 32), time % 2 ** 32, bytes.length, bytes.length + missing);
    blocks.push(block(BLOCK.packet, [header, ...padded(bytes)], comment));
  }
  return Buffer.concat(blocks);
}

const OPPOSITE = { send: "recv", recv: "send" } as const;
const LOST = "Calls may have been lost here. One sequence number stands for them.";

const route = ({ local, remote }: WireEnds, direction: Direction): [WireEnd, WireEnd] =>
  direction === "send" ? [local, remote] : [remote, local];

/** Begins a TCP conversation in `frames`, and returns the way to add each of its packets. */
function conversation(
  connection: Connection,
  ends: WireEnds,
  first: Packet,
  frames: Frame[],
): (packet: Packet) => void {
  const next = { send: 0, recv: 0 };
  function segment(direction: Direction, flags: number, time: number, data: Uint8Array, comment?: string): void {
    const numbers = { flags, sequence: next[direction], acknowledged: next[OPPOSITE[direction]] };
    frames.push({ time, bytes: tcpFrame(...route(ends, direction), numbers, data), comment });
    next[direction] += flags & (TCP.SYN | TCP.FIN) ? 1 : data.length;
  }

  const { role, opened = first.time } = connection;
  const opener = role ? ({ client: "send", server: "recv" } as const)[role] : first.direction;
  segment(opener, TCP.SYN, opened, NO_BYTES, ends.comment);
  segment(OPPOSITE[opener], TCP.SYN | TCP.ACK, opened, NO_BYTES);
  segment(opener, TCP.ACK, opened, NO_BYTES);

  const afterGap = new Set<Direction>();
  return ({ direction, time, data, length }) => {
    if (length === 0) segment(direction, TCP.FIN | TCP.ACK, time, NO_BYTES);
    for (let at = 0; at < data.length; at += MOST_SEGMENT_BYTES)
      segment(direction, TCP.PUSH | TCP.ACK, time, data.subarray(at, at + MOST_SEGMENT_BYTES));
    // Wireshark holds back what follows a gap until the other end has acknowledged it.
    if ((length === 0 || data.length > 0) && afterGap.delete(direction))
      segment(OPPOSITE[direction], TCP.ACK, time, NO_BYTES);
    if (length === data.length) return;
    const missing = length === undefined ? 1 : length - data.length;
    next[direction] += missing;
    afterGap.add(direction);
    segment(direction, TCP.ACK, time, NO_BYTES, length === undefined ? LOST : `${missing} bytes were not kept.`);
  };
}

function datagram(ends: WireEnds, { direction, time, data, length = 0 }: Packet): Frame {
  const size = Math.min(length, mostDatagramBytes(ends.local));
  const kept = data.subarray(0, size);
  const bytes = udpFrame(...route(ends, direction), size, kept);
  return { time, bytes, missing: length - kept.length, comment: ends.comment };
}

interface Export {
  readonly bytes: Uint8Array;
  readonly frames: number;
  /** The connections with an address or port that is not the real one. */
  readonly madeUp: number[];
  readonly warnings: string[];
}

export function exportRecording(recording: Recording, wanted: (packet: Packet) => boolean): Export {
  const frames: Frame[] = [];
  const madeUp = new Set<number>();
  const warnings = new Set<string>();
  const chooseEnds = wireEndChooser();
  const conversations = new Map<Connection, (packet: Packet) => void>();
  function endsOf(connection: Connection, { peer }: Packet): WireEnds {
    const ends = chooseEnds(connection, isStream(connection) ? undefined : peer);
    if (ends.madeUp) madeUp.add(connection.id);
    return ends;
  }

  for (const packet of recording.packets.filter(wanted)) {
    const connection = recording.connections[packet.connection - 1];
    if (!connection) continue;
    if (isStream(connection)) {
      const add = conversations.get(connection) ?? conversation(connection, endsOf(connection, packet), packet, frames);
      conversations.set(connection, add);
      add(packet);
    } else if (packet.length !== undefined) {
      const frame = datagram(endsOf(connection, packet), packet);
      if (frame.missing) warnings.add("Some datagrams are cut short in the export.");
      frames.push(frame);
    }
  }
  for (const [{ id, closed }, add] of conversations)
    if (closed !== undefined) add({ connection: id, direction: "send", time: closed, length: 0, data: NO_BYTES });

  frames.sort((a, b) => a.time - b.time);
  const about = `Socket calls of process ${recording.pid}. Headers and handshakes are synthesised; payloads are real.`;
  const bytes = pcapng(frames, [about, ...recording.warnings].join("\n"));
  return { bytes, frames: frames.length, madeUp: [...madeUp], warnings: [...warnings] };
}
