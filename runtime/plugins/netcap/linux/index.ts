// netcap on Linux.

import { protocolOf } from "../addresses";
import {
  ADDRESS_IN,
  ADDRESS_OUT,
  accept,
  close,
  connect,
  type Events,
  type HookedCall,
  type HookedFunction,
  intArgument,
  intResult,
  name,
  type Platform,
  type SocketEvent,
} from "../platform";
import { TRANSFERS } from "./transfers";
import { UNHOOKED } from "./unhooked";
import { viewOf } from "./view";

// The functions that make, name, copy and close descriptors.

const F_DUPFD = 0;
const F_DUPFD_CLOEXEC = 1030;
const CLOSE_RANGE_CLOEXEC = 4;

const hook = (name: string, capture: HookedFunction["capture"], events: Events): HookedFunction => ({
  address: `libc!${name}`,
  capture,
  affects: ["descriptors"],
  events,
});
const onEntry = (name: string, events: Events): HookedFunction => hook(name, { on: "entry" }, events);
const onSuccess = (name: string, events: Events, capture = {}): HookedFunction =>
  hook(name, { on: "exit", ...capture }, (call) => (intResult(call) < 0 ? [] : events(call)));
const optional = (hooked: HookedFunction): HookedFunction => ({ ...hooked, optional: true });
/** For a hook that adds detail or a second check, and whose lost calls put no byte in doubt. */
const spare = (hooked: HookedFunction): HookedFunction => ({ ...hooked, affects: [], optional: true });

const pairAt = (argument: string): HookedFunction["capture"] => ({ buffer2: argument, length2: "8" });
const pairOf = ({ data2 }: HookedCall): number[] => (data2.length < 8 ? [] : [0, 4].map((at) => data2.readInt32LE(at)));

const socket = (call: HookedCall, fd: number): SocketEvent => ({
  kind: "socket",
  fd,
  protocol: protocolOf(intArgument(call, 1), intArgument(call, 2), intArgument(call, 3)),
});
const duplicate: Events = (call) => [{ kind: "duplicate", fd: intResult(call), from: intArgument(call, 1) }];
const closeRange: Events = (call) =>
  intArgument(call, 3) & CLOSE_RANGE_CLOEXEC
    ? []
    : [{ kind: "close", fd: intArgument(call, 1) >>> 0, last: intArgument(call, 2) >>> 0 }];
const file: Events = (call) => [{ kind: "file", fd: intResult(call) }];
const pipe: Events = (call) => pairOf(call).map((fd) => ({ kind: "file", fd }));

const LIFETIMES: readonly HookedFunction[] = [
  // On entry, since another thread may get the descriptor before close returns.
  onEntry("close", close),
  optional(onEntry("__close_nocancel", close)),
  optional(onEntry("close_range", closeRange)),
  ...["open", "openat", "eventfd"].map((opener) => spare(onSuccess(opener, file))),
  ...["pipe", "pipe2"].map((opener) => spare(onSuccess(opener, pipe, pairAt("arg1")))),
  ...["dup", "dup2", "dup3"].map((copier) => onSuccess(copier, duplicate)),
  onSuccess("fcntl", (call) => ([F_DUPFD, F_DUPFD_CLOEXEC].includes(intArgument(call, 2)) ? duplicate(call) : [])),
  onSuccess("socket", (call) => [socket(call, intResult(call))]),
  onSuccess("socketpair", (call) => pairOf(call).map((fd) => socket(call, fd)), pairAt("arg4")),
  onSuccess("accept", accept, ADDRESS_OUT),
  onSuccess("accept4", accept, ADDRESS_OUT),
  hook("connect", { on: "exit", ...ADDRESS_IN }, connect),
  spare(onSuccess("bind", name("local"), ADDRESS_IN)),
  spare(onSuccess("getsockname", name("local"), ADDRESS_OUT)),
  spare(onSuccess("getpeername", name("remote"), ADDRESS_OUT)),
];

// A child of vfork runs the parent's hooks, but the descriptors that it closes are its own.
const functions = [...LIFETIMES, ...TRANSFERS, ...UNHOOKED].map((hooked) => ({
  ...hooked,
  capture: { ...hooked.capture, skip_vfork: true },
}));

export const linux: Platform = { functions, view: viewOf };
