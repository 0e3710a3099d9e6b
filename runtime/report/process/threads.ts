// Why a process crashed or hangs, who waits for whom, and the stacks.
import { limits } from "../../../generated/limits";
import type { BacktraceRow } from "../../../generated/tools/backtrace";
import type { CrashReportOutput } from "../../../generated/tools/crash_report";
import type { ResultFrame } from "../../../generated/types";
import type { Wire } from "../calls";
import {
  type Content,
  code,
  facts,
  folded,
  type Html,
  html,
  inWords,
  leftOut,
  note,
  numeral,
  preformatted,
  table,
} from "../html";

export type Crash = Wire<CrashReportOutput>;
export type Stack = Wire<BacktraceRow>;
type Frame = Wire<ResultFrame>;
type Waiters = NonNullable<Crash["threads"]>[number];

const IDS_NAMED = 8;
const STACKS_OPEN = 3;

const nameOf = ({ function: name, module, offset, address }: Frame): string =>
  name ?? (module && offset ? `${module}+${offset}` : address);

const placeOf = ({ file, line }: Frame): string | undefined => (file && line ? `${file}:${line}` : file);

function framesHtml(frames: readonly Frame[], own?: Frame): Html {
  const items = frames.map((frame) => {
    const remarks = [
      placeOf(frame) ?? (frame.function && frame.module),
      frame.language,
      frame.inlined && "inlined",
      frame.unloaded && "unloaded",
      frame.guessed && "guessed, so it may be wrong",
      frame.needs && `needs ${frame.needs}`,
    ].flatMap((remark) => (remark ? html` <span class="quiet">${remark}</span>` : []));
    const name = code(nameOf(frame));
    const isOwn = own?.address === frame.address && own.function === frame.function;
    return html`<li>${isOwn ? html`<mark>${name}</mark>` : name}${remarks}</li>`;
  });
  return html`<ol class="frames" start="0">${items}</ol>`;
}

export function summarize({ explanation, culprit, own_frame: own }: Crash): string {
  const line = own?.file && own.line ? ` (${own.file.split(/[\\/]/).at(-1)}:${own.line})` : "";
  return [explanation, own && `In ${nameOf(own)}${line}.`, culprit && `The culprit is ${culprit}.`]
    .filter(Boolean)
    .join(" ");
}

export function causeHtml(crash: Crash): Content {
  const { own_frame: own, source, variables = [], frames, registers } = crash;
  const name = crash.cause === "not_crashed" ? "No crash" : inWords(crash.cause);
  const known = {
    Culprit: code(crash.culprit),
    Signal: crash.signal,
    Exception: code(crash.exception_code),
    "Fault address": code(crash.fault_address),
    Thread: crash.tid,
    Goroutine: crash.goroutine,
    Signature: code(crash.signature),
  };
  return [
    html`<article class="${crash.cause === "not_crashed" ? "info" : "high"}"><h3>${name}</h3><p>${crash.explanation}</p>${facts(known, "inline")}</article>`,
    crash.message && html`<h3>The program's message</h3>${preformatted(crash.message.split("\n"))}`,
    own && html`<h3>In ${code(nameOf(own))} <span class="quiet">${placeOf(own)}</span></h3>`,
    source && html`<pre class="source"><span class="quiet">${own?.line}</span>  ${source.replaceAll("\t", " ")}</pre>`,
    own && !source && note("The text of this line is not available."),
    table(variables, {
      Variable: (row) => (row.name === crash.culprit ? html`<mark>${code(row.name)}</mark>` : code(row.name)),
      Type: ({ type }) => code(type),
      Value: (row) => [code(row.text), html` <span class="quiet">${row.missing ?? row.note}</span>`],
    }),
    frames && html`<h3>Stack</h3>${framesHtml(frames, own)}${crash.more_frames && note("The stack goes on.")}`,
    crash.code && folded("Instructions", preformatted(crash.code)),
    registers &&
      folded("Registers", preformatted(Object.entries(registers).map(([name, value]) => `${name.padEnd(8)}${value}`))),
  ];
}

/** Such as `Threads 7, 9`. */
function whoIs({ tids = [], goroutines = [], count = 0 }: Pick<Waiters, "tids" | "goroutines" | "count">): string {
  const spell = (noun: string, ids: readonly number[], total: number): string => {
    const named = ids.slice(0, IDS_NAMED);
    const more = total > named.length ? ` and ${numeral(total - named.length)} more` : "";
    return `${noun}${total > 1 ? "s" : ""} ${named.join(", ")}${more}`;
  };
  if (tids.length === 0) return spell("Goroutine", goroutines, Math.max(count, goroutines.length));
  const running = goroutines.length > 0 ? ` (${spell("goroutine", goroutines, goroutines.length)})` : "";
  return spell("Thread", tids, Math.max(count, tids.length)) + running;
}

export function waitsHtml({ threads, deadlock = [] }: Crash, stacks: readonly Stack[]): Content {
  if (!threads) return note("Who waits for whom is worked out only when there is no fault.");
  const anchors = new Map(
    stacks.slice(0, limits.report_stacks).flatMap(({ tids = [] }, at) => tids.map((tid) => [tid, at] as const)),
  );
  const thread = (tid: number): Content =>
    anchors.has(tid) ? html`<a href="#stack-${anchors.get(tid)}">thread ${tid}</a>` : `thread ${tid}`;
  const cycle = deadlock.slice(0, limits.report_stacks).map((tid, index) => {
    const { waits_on, at } = threads.find(({ tids }) => tids?.includes(tid)) ?? {};
    const next = deadlock[(index + 1) % deadlock.length] ?? tid;
    return html`<li><p><strong>Thread ${tid}</strong> waits for ${thread(next)}</p>${facts({ On: waits_on, At: code(at) }, "inline")}</li>`;
  });
  return [
    cycle.length > 0 && html`<h3>The deadlock</h3><ol class="cycle">${cycle}</ol>`,
    leftOut(cycle.length, deadlock.length, "threads of the cycle", "crash_report gives all."),
    html`<h3>Who waits for whom</h3>`,
    table(threads, {
      Who: whoIs,
      "Waits on": ({ waits_on }) => waits_on,
      For: ({ owner_tid }) => owner_tid !== undefined && thread(owner_tid),
      At: ({ at }) => code(at),
    }),
  ];
}

export function stacksHtml(stacks: readonly Stack[], crash: Crash | undefined): Content {
  const shown = stacks.slice(0, limits.report_stacks).map((stack, at) => {
    const { name, tids = [], frames, cut, created_by } = stack;
    const marks = [
      crash?.cause !== "not_crashed" && tids.some((tid) => tid === crash?.tid) && "crashed",
      crash?.deadlock?.some((tid) => tids.includes(tid)) && "deadlocked",
    ].flatMap((mark) => (mark ? html` <span class="badge high">${mark}</span>` : []));
    const remarks = [stack.count === 1 && name, stack.waits_on, stack.holds_gil && "holds the GIL"].flatMap((remark) =>
      remark ? html` <span class="quiet">${remark}</span>` : [],
    );
    const body = html`<div id="stack-${at}">${framesHtml(frames)}${cut && html`<p class="gap">The stack is cut: ${cut}.</p>`}${created_by && note(["Created by ", code(created_by)])}</div>`;
    return folded(html`<strong>${whoIs(stack)}</strong>${marks}${remarks}`, body, at < STACKS_OPEN || marks.length > 0);
  });
  return [
    html`<h3>Stacks</h3>`,
    note("Innermost frame first. Threads or goroutines with the same stack are shown once."),
    leftOut(shown.length, stacks.length, "different stacks", "backtrace gives all."),
    shown,
  ];
}

/** Those that the cause names come first, so that no limit leaves them out. */
export function guiltyFirst(stacks: readonly Stack[], crash: Crash | undefined): Stack[] {
  const named = new Set([
    crash?.tid,
    ...(crash?.deadlock ?? []),
    ...(crash?.threads ?? []).map((one) => one.owner_tid),
  ]);
  const isNamed = ({ tids }: Stack): boolean => tids?.some((tid) => named.has(tid)) === true;
  return [...stacks.filter(isNamed), ...stacks.filter((stack) => !isNamed(stack))];
}
