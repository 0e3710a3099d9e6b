// What a recording holds, and how it is saved.
import { createHash } from "node:crypto";

const PROTOCOLS = ["tcp", "udp", "unix_stream", "unix_datagram", "other"] as const;
export const DIRECTIONS = ["send", "recv"] as const;
export type Protocol = (typeof PROTOCOLS)[number];
export type Direction = (typeof DIRECTIONS)[number];

/** An IP address and port, or a unix socket's path with no port. */
export interface Endpoint {
  readonly address: string;
  readonly port?: number;
}

/** One socket, however many descriptors name it. What was not learned is left out. */
export interface Connection {
  /** Its place in the recording, from 1. */
  readonly id: number;
  /** The first descriptor that named it. */
  readonly fd: number;
  protocol: Protocol;
  /** Which end began it. */
  role?: "client" | "server";
  local?: Endpoint;
  remote?: Endpoint;
  /** Times are microseconds since 1970. This one is absent if the socket is older than the recording. */
  opened?: number;
  closed?: number;
}

/** What one call moved. With no `length`, it marks a place where calls may have been lost. */
export interface Packet {
  readonly connection: number;
  readonly direction: Direction;
  readonly time: number;
  readonly call?: string;
  readonly length?: number;
  /** The first bytes of `length`, or all of them. */
  readonly data: Uint8Array;
  /** The other end, where the call named one. */
  readonly peer?: Endpoint;
}

export interface Recording {
  readonly pid: number;
  readonly started: number;
  readonly connections: Connection[];
  readonly packets: Packet[];
  /** Why traffic is missing. */
  readonly warnings: string[];
}

export const NO_BYTES = new Uint8Array();

export const isStream = ({ protocol }: Connection): boolean => protocol === "tcp" || protocol === "unix_stream";

export const hasGap = ({ length, data }: Packet): boolean => length !== data.length;

export function showEndpoint(endpoint: Endpoint | undefined): string | undefined {
  if (endpoint?.port === undefined) return endpoint?.address;
  const { address, port } = endpoint;
  return address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`;
}

/** An error with one of pagewalk's codes. */
export const failure = (code: string, message: string): Error => Object.assign(new Error(message), { code });

// A saved recording. Every later release must open version 1, so a change here needs a new version beside it.
//   "PWNETCAP", version (u32 LE), SHA-256 of all that follows it, the index's size (u32 LE),
//   the index (JSON: a Recording, with each packet's `data` replaced by its size, `kept`), the packets' bytes.

const MAGIC = "PWNETCAP";
const VERSION = 1;
const DIGEST_AT = 12;
const BODY_AT = 44;

type StoredPacket = Omit<Packet, "data"> & { readonly kept: number };
type Index = Omit<Recording, "packets"> & { readonly packets: readonly StoredPacket[] };

const digest = (bytes: Uint8Array): Buffer => createHash("sha256").update(bytes).digest();

export function encodeRecording(recording: Recording): Uint8Array {
  const packets = recording.packets.map(({ data, ...rest }): StoredPacket => ({ ...rest, kept: data.length }));
  const index = Buffer.from(JSON.stringify({ ...recording, packets } satisfies Index));
  const file = Buffer.concat([Buffer.alloc(BODY_AT + 4), index, ...recording.packets.map(({ data }) => data)]);
  file.write(MAGIC);
  file.writeUInt32LE(VERSION, MAGIC.length);
  file.writeUInt32LE(index.length, BODY_AT);
  file.set(digest(file.subarray(BODY_AT)), DIGEST_AT);
  return file;
}

const isCount = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;

function readBody(body: Buffer): Recording | undefined {
  let at = 4 + body.readUInt32LE(0);
  const { pid, started, connections, packets: stored, warnings }: Index = JSON.parse(body.toString("utf8", 4, at));
  const soundConnection = ({ id, protocol }: Connection, place: number): boolean =>
    id === place + 1 && PROTOCOLS.includes(protocol);
  const soundPacket = ({ connection, direction, time, kept, length = 0 }: StoredPacket): boolean =>
    [connection - 1, time, kept, length - kept].every(isCount) &&
    connection <= connections.length &&
    DIRECTIONS.includes(direction);
  if (!connections.every(soundConnection) || !stored.every(soundPacket)) return undefined;
  const packets = stored.map(({ kept, ...rest }): Packet => {
    at += kept;
    return { ...rest, data: body.subarray(at - kept, at) };
  });
  return at === body.length ? { pid, started, connections, packets, warnings: warnings.map(String) } : undefined;
}

export function decodeRecording(bytes: Uint8Array, name: string): Recording {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const damaged = (how: string): Error =>
    failure("malformed", `The recording ${name} ${how}. Restore it from a copy, or record again.`);
  if (file.toString("latin1", 0, MAGIC.length) !== MAGIC) throw damaged("does not begin as netcap's files do");
  if (file.length < BODY_AT + 4) throw damaged("is cut short");
  const version = file.readUInt32LE(MAGIC.length);
  if (version !== VERSION)
    throw failure(
      "unsupported",
      `The recording ${name} has format ${version}, and this netcap reads format ${VERSION}. ` +
        "Upgrade pagewalk, then run `pagewalk install-plugin netcap --force`.",
    );
  const body = file.subarray(BODY_AT);
  if (!digest(body).equals(file.subarray(DIGEST_AT, BODY_AT))) throw damaged("is cut short or changed");
  try {
    const recording = readBody(body);
    if (recording) return recording;
  } catch {
    // An index of the wrong shape is reported like one with wrong values.
  }
  throw damaged("has a damaged index");
}
