// Generated from specs/types/ by `bun run generate`. Do not edit.
import type { z } from "zod";
import { argument, result } from "../runtime/codecs";
import { once } from "../runtime/contract";

export const resultJobState = once(() => result.enum(["running", "done", "failed", "cancelled"]));

export type ResultJobState = z.input<ReturnType<typeof resultJobState>>;

export const resultJobProgress = once(() => result.record({
  /** Work done. */
  done: result.number(),
  /** Work in all, if known. */
  total: result.number().optional(),
  /** What it is doing. */
  message: result.text().optional(),
}));

export type ResultJobProgress = z.input<ReturnType<typeof resultJobProgress>>;

export const resultChildState = once(() => result.enum(["running", "stopped", "exited"]));

export type ResultChildState = z.input<ReturnType<typeof resultChildState>>;

export const argumentReadType = once(() => argument.enum(["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "bool", "pointer", "cstring", "utf16", "struct"]));

export type ArgumentReadType = z.output<ReturnType<typeof argumentReadType>>;

export const argumentValueType = once(() => argument.enum(["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "bool", "pointer", "cstring", "utf16"]));

export type ArgumentValueType = z.output<ReturnType<typeof argumentValueType>>;

export const argumentStructField = once(() => argument.record({
  /** Key in the result. */
  name: argument.text({ min: 1, max: 256 }),
  /** cstring and utf16 are inline arrays, and need count. */
  type: argumentValueType(),
  /** From the struct's start. Default: after the field before, aligned as in C. */
  offset: argument.integer({ max: 16777216 }).optional(),
  /** Makes the field an array of this length. */
  count: argument.integer({ min: 1, max: 65536 }).optional(),
}));

export type ArgumentStructField = z.output<ReturnType<typeof argumentStructField>>;

export const argumentScalarType = once(() => argument.enum(["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64", "bool", "pointer"]));

export type ArgumentScalarType = z.output<ReturnType<typeof argumentScalarType>>;

export const resultTracedThread = once(() => result.record({
  /** Thread id. */
  tid: result.pid(),
  /** Thread name. */
  name: result.text(),
}));

export type ResultTracedThread = z.input<ReturnType<typeof resultTracedThread>>;

export const resultVariable = once(() => result.record({
  /** The variable or expression. */
  name: result.text(),
  /** Its type. */
  type: result.text(),
  /** The value, members and elements included. */
  text: result.text().optional(),
  /** Where it is, if in memory. */
  address: result.address().optional(),
  /** Why there is no value. */
  missing: result.text().optional(),
  /** Why the value may mislead. */
  note: result.text().optional(),
}));

export type ResultVariable = z.input<ReturnType<typeof resultVariable>>;

export const resultFrame = once(() => result.record({
  /** The instruction; in a caller, the return address. */
  address: result.address(),
  /** Module that holds it. */
  module: result.text().optional(),
  /** From the base of the module. */
  offset: result.offset().optional(),
  /** Demangled, without parameters. */
  function: result.text().optional(),
  /** Source file. */
  file: result.text().optional(),
  /** Source line. */
  line: result.integer().optional(),
  /** This function was inlined into the next frame. */
  inlined: result.bool().optional(),
  /** The module is gone. */
  unloaded: result.bool().optional(),
  /** Found without unwind information, so it may be wrong. */
  guessed: result.bool().optional(),
  /** The file that would name this module's frames. */
  needs: result.text().optional(),
  /** Set on a script's frame. */
  language: result.enum(["python"]).optional(),
  /** With backtrace's locals. */
  variables: result.list(resultVariable()).optional(),
}));

export type ResultFrame = z.input<ReturnType<typeof resultFrame>>;

export const resultLeakTotal = once(() => result.record({
  /** As in the rows. */
  kind: result.text(),
  /** Each byte counts under one kind. */
  bytes: result.integer(),
  /** Allocations. */
  blocks: result.integer(),
}));

export type ResultLeakTotal = z.input<ReturnType<typeof resultLeakTotal>>;

export const resultValgrindStack = once(() => result.record({
  /** What happened here. */
  label: result.text(),
  /** Innermost first. */
  frames: result.list(resultFrame()),
}));

export type ResultValgrindStack = z.input<ReturnType<typeof resultValgrindStack>>;

export const resultSeverity = once(() => result.enum(["info", "low", "medium", "high", "critical"]));

export type ResultSeverity = z.input<ReturnType<typeof resultSeverity>>;

export const resultFindingKind = once(() => result.enum(["hidden_process", "hidden_module", "hooked_system_call", "wrong_parent", "suspicious_child", "duplicate_singleton", "lookalike_name", "wrong_path", "fake_kernel_thread", "injected_code", "deleted_executable", "memfd_executable", "preloaded_library", "deleted_library", "temporary_library", "temporary_program", "deleted_script", "socket_shell", "service_shell", "root_account", "open_account", "cron_entry", "sudo_rule", "ssh_key", "pam_rule", "systemd_unit", "startup_script", "packet_socket", "ebpf_program", "kernel_hook", "unsigned_module", "suspicious_connection", "suspicious_listener", "suspicious_command"]));

export type ResultFindingKind = z.input<ReturnType<typeof resultFindingKind>>;

export const resultFindingEvidence = once(() => result.record({
  /** Parent's id. */
  ppid: result.integer().optional(),
  /** Parent's name. */
  parent_name: result.text().optional(),
  /** The older process of the same name. */
  other_pid: result.integer().optional(),
  /** The first processes, where many share a finding. */
  pids: result.text().optional(),
  /** The account. */
  uid: result.integer().optional(),
  /** Its name. */
  user: result.text().optional(),
  /** When cron runs it. */
  schedule: result.text().optional(),
  /** When the process started. */
  create_time: result.text().optional(),
  /** Of the kernel's process or module object. */
  virtual_address: result.text().optional(),
  /** Of the kernel's process object. */
  physical_address: result.text().optional(),
  /** The kernel structures that list it. */
  found_in: result.text().optional(),
  /** Those that should and do not. */
  missing_from: result.text().optional(),
  /** The system-call table. */
  table: result.text().optional(),
  /** The system call. */
  number: result.integer().optional(),
  /** Where its entry points. */
  handler: result.text().optional(),
  /** The kernel module that holds the handler. */
  module: result.text().optional(),
  /** The module's. */
  taints: result.text().optional(),
  /** What is hooked or listened to. */
  target: result.text().optional(),
  /** Of the eBPF programs. */
  program_ids: result.text().optional(),
  /** Their names. */
  programs: result.text().optional(),
  /** Their files in bpffs. */
  pinned: result.text().optional(),
  /** The program or mapped file. */
  path: result.text().optional(),
  /** The command, or the line of a file. */
  command_line: result.text().optional(),
  /** When the command was entered, or the file changed. */
  time: result.text().optional(),
  /** Start of the region. */
  start: result.text().optional(),
  /** End of the region. */
  end: result.text().optional(),
  /** Its permissions. */
  perms: result.text().optional(),
  /** PE, ELF or Mach-O, if it starts with such a header. */
  header: result.text().optional(),
  /** Of the socket. */
  protocol: result.text().optional(),
  /** This machine's end. */
  local_address: result.text().optional(),
  /** Its port. */
  local_port: result.integer().optional(),
  /** The other end. */
  remote_address: result.text().optional(),
  /** Its port. */
  remote_port: result.integer().optional(),
  /** Of the socket. */
  state: result.text().optional(),
}));

export type ResultFindingEvidence = z.input<ReturnType<typeof resultFindingEvidence>>;

export const resultFinding = once(() => result.record({
  /** What was found. */
  kind: resultFindingKind(),
  /** How strongly it suggests an intrusion. */
  severity: resultSeverity(),
  /** The process. */
  pid: result.integer().optional(),
  /** Its name. */
  name: result.text().optional(),
  /** Why it is reported. */
  summary: result.text(),
  /** The facts behind it. */
  evidence: resultFindingEvidence(),
}));

export type ResultFinding = z.input<ReturnType<typeof resultFinding>>;

export const resultPluginSource = once(() => result.record({
  /** Engine that gave the rows. */
  engine: result.text(),
  /** Its version. */
  engine_version: result.text().optional(),
  /** Its plugin. */
  plugin: result.text(),
  /** Why another engine was passed over. */
  fallback_reason: result.text().optional(),
}));

export type ResultPluginSource = z.input<ReturnType<typeof resultPluginSource>>;

export const resultCheckReport = once(() => result.record({
  /** Name of the check. */
  check: result.text(),
  /** Only a check that was run can rule anything out. */
  status: result.enum(["run", "partial", "not_run"]),
  /** What was missing. */
  reason: result.text().optional(),
  /** Where its rows came from. */
  sources: result.list(resultPluginSource()),
}));

export type ResultCheckReport = z.input<ReturnType<typeof resultCheckReport>>;

export const resultHookState = once(() => result.record({
  /** From hook_add. */
  hook_id: result.integer(),
  /** As it was given. */
  location: result.text(),
  /** The function. */
  address: result.address(),
  /** When it records. */
  on: result.enum(["entry", "exit"]),
  /** gone: the process exited, called exec or lost that code. */
  state: result.enum(["active", "removed", "gone"]),
  /** Rows made since hook_add. */
  captured: result.integer(),
  /** Calls since hook_add for which there was no room. */
  dropped: result.integer(),
  /** Rows still in its ring. */
  unread: result.integer(),
}));

export type ResultHookState = z.input<ReturnType<typeof resultHookState>>;

export const resultPageRange = once(() => result.record({
  /** First byte. */
  start: result.address(),
  /** Exclusive. */
  end: result.address(),
  /** Such as r-x. */
  perms: result.text(),
}));

export type ResultPageRange = z.input<ReturnType<typeof resultPageRange>>;
