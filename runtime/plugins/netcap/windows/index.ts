// netcap on Windows.

import { protocolOf } from "../addresses";
import {
  ADDRESS_IN,
  ADDRESS_OUT,
  accept,
  close,
  connect,
  type Events,
  type HookedFunction,
  intArgument,
  intResult,
  name,
  type Origin,
  type Platform,
  type ProcessView,
  type SocketEvent,
} from "../platform";
import { TRANSFERS } from "./transfers";

// The functions that make, name and close sockets. A SOCKET is a handle, of which only 32 bits count.

/** Of iAddressFamily, iSocketType and iProtocol in a WSAPROTOCOL_INFO, which override the arguments. */
const INFO_FIELDS = [76, 88, 92];
const INFO = { buffer2: "arg4", length2: "96" };

const hook = (function_: string, capture: HookedFunction["capture"], events: Events): HookedFunction => ({
  address: `ws2_32!${function_}`,
  capture,
  affects: ["descriptors"],
  events,
});
const onSuccess = (function_: string, events: Events, capture = {}): HookedFunction =>
  hook(function_, { on: "exit", ...capture }, (call) => (intResult(call) === -1 ? [] : events(call)));

const socket: Events = (call) => {
  const [family = 0, type = 0, protocol = 0] = INFO_FIELDS.map((at, index) =>
    at + 4 <= call.data2.length ? call.data2.readInt32LE(at) : intArgument(call, index + 1),
  );
  return [{ kind: "socket", fd: intResult(call), protocol: protocolOf(family, type, protocol) }];
};

const LIFETIMES: readonly HookedFunction[] = [
  // On entry, since another thread may get the handle before closesocket returns.
  hook("closesocket", { on: "entry" }, close),
  onSuccess("socket", socket),
  ...["WSASocketA", "WSASocketW"].map((maker) => onSuccess(maker, socket, INFO)),
  ...["accept", "WSAAccept"].map((taker) => onSuccess(taker, accept, ADDRESS_OUT)),
  ...["connect", "WSAConnect"].map((caller) => hook(caller, { on: "exit", ...ADDRESS_IN }, connect)),
  ...[
    onSuccess("bind", name("local"), ADDRESS_IN),
    onSuccess("getsockname", name("local"), ADDRESS_OUT),
    onSuccess("getpeername", name("remote"), ADDRESS_OUT),
  ].map((hooked) => ({ ...hooked, affects: [] })),
];

// Windows does not say which of a process's handles are sockets, nor what its threads wait for. All comes from the calls.

/** No function of Winsock that calls another is longer, and no other module's code lies this near. */
const FUNCTION_BYTES = 4096n;

/**
 * Whether the call that a thread finished last was made by, or jumped to from, the one that it finishes now. No transfer
 * jumps to another, and for those one caller proves nothing: Go and libffi make every call from the same place.
 */
function isInside(inner: Origin, outer: Origin, { kind }: SocketEvent): boolean {
  if (inner.address === outer.address) return false;
  if (inner.caller === outer.caller) return kind !== "transfer" && kind !== "gap";
  return inner.caller > outer.address && inner.caller < outer.address + FUNCTION_BYTES;
}

const OLD_SOCKET = "A socket is older than the recording, so a call that was waiting on it would be missed.";

const keyOf = (event: SocketEvent): string => ("fd" in event ? `${event.kind} ${event.fd}` : event.kind);

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as { code?: string }).code !== "ESRCH";
  }
}

export async function viewOf(pid: number): Promise<ProcessView> {
  /** By thread: its last call that did more than name a socket. */
  const latest = new Map<number, { origin: Origin; keys: readonly string[] }>();
  const known = new Set<number>();
  /** The addresses of handles not yet known. `accept` itself asks for those of the socket that it is about to return. */
  const names = new Map<number, SocketEvent[]>();

  function meet(fd: number): SocketEvent[] {
    const held = names.get(fd) ?? [];
    names.delete(fd);
    known.add(fd);
    return held;
  }

  function placed(event: SocketEvent): SocketEvent[] {
    if (!("fd" in event)) return [event];
    const { kind, fd } = event;
    const isNew = !known.has(fd);
    if (kind === "name" && isNew) {
      const others = (names.get(fd) ?? []).filter((held) => held.kind === kind && held.side !== event.side);
      names.set(fd, [...others, event]);
      return [];
    }
    const held = meet(fd);
    if (kind === "close") known.delete(fd);
    if (kind === "close" || kind === "socket") return [event];
    if (kind === "accept") return [...meet(event.listener), event, ...held];
    if (!isNew || kind === "connect") return [...held, event];
    return [...held, { kind: "gap", fd, direction: "recv", why: OLD_SOCKET }, event];
  }

  return {
    isAlive: async () => exists(pid),
    descriptors: async () => new Map(),
    waiting: async () => [],
    correct(events, origin) {
      if (events.every(({ kind }) => kind === "name")) return events.flatMap(placed);
      const last = latest.get(origin.tid);
      const isTold = (event: SocketEvent): boolean =>
        last !== undefined && isInside(last.origin, origin, event) && last.keys.includes(keyOf(event));
      latest.set(origin.tid, { origin, keys: events.map(keyOf) });
      return events.filter((event) => !isTold(event)).flatMap(placed);
    },
  };
}

export const windows: Platform = {
  functions: [...LIFETIMES, ...TRANSFERS],
  blindSpot:
    "Any bytes moved by ReadFile, WriteFile, AcceptEx, ConnectEx, TransmitFile, WSARecvMsg or Registered I/O are missing, with no gap.",
  view: viewOf,
};
