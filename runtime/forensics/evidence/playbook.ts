// Advice is chosen by a finding's kind and severity. No text from an image enters it, since an attacker wrote that.
import type { MemoryResponsePlaybookRow } from "../../../generated/tools/memory_response_playbook";
import { SEVERITIES } from "../triage/checks/finding";
import { fieldOf, pidOf, type Row } from "./sources";

const MILDEST_FIRST: readonly string[] = SEVERITIES.toReversed();
const MEDIUM = MILDEST_FIRST.indexOf("medium");
const HIGH = MILDEST_FIRST.indexOf("high");
const MOST_LISTED = 50;

type Phase = "preservation" | "validation" | "containment" | "reporting";

interface Advice {
  readonly phase: Phase;
  readonly action: string;
  readonly tools?: readonly string[];
  /** Without it, every finding calls for the step, and so does having none. */
  applies?(kind: string, rank: number, pid?: number): boolean;
}

// Patterns, since findings may also come from other tools.
const HIDDEN = /hidden(?!_module)|unlinked/;
const KERNEL = /hidden_module|hooked|kernel_hook|ebpf_program|unsigned_module/;
const LINEAGE = /parent|child|masquerad|singleton|lookalike|wrong_path|fake_kernel_thread|service_shell/;
const CODE = /inject|malfind|executable|library|temporary_program|deleted_script/;
const NETWORK = /connection|network|listen|c2|(^|_)port|socket_shell|packet_socket/;
const COMMAND = /command|cron|systemd_unit|startup_script/;

const ADVICE: readonly Advice[] = [
  {
    phase: "preservation",
    action: "Hash the image, record who captured it and when, and work on a copy.",
    tools: ["memory_analyze_image"],
  },
  {
    phase: "preservation",
    action: "Save the memory of these processes, and record each artifact's SHA-256.",
    tools: ["memory_dump_process_memory"],
    applies: (_kind, rank, pid) => rank >= MEDIUM && pid !== undefined,
  },
  {
    phase: "preservation",
    action: "Copy firewall, proxy and DNS logs from around the capture before they rotate.",
    applies: (kind) => NETWORK.test(kind),
  },
  {
    phase: "validation",
    action:
      "Compare pslist with psscan. A process that ended during the capture can look hidden; if it is hidden, look for the driver or module that hid it.",
    tools: ["memory_run_plugin", "memory_list_kernel_modules"],
    applies: (kind) => HIDDEN.test(kind),
  },
  {
    phase: "validation",
    action:
      "Find out which module or program changed the kernel, and when it was loaded. Security products also do this. Until then, distrust what the host's own tools report.",
    tools: ["memory_list_kernel_modules", "memory_run_plugin"],
    applies: (kind) => KERNEL.test(kind),
  },
  {
    phase: "validation",
    action:
      "Check each process's path, parent and start time against a clean host. A reused pid can look like a wrong parent.",
    tools: ["memory_get_process_tree"],
    applies: (kind) => LINEAGE.test(kind),
  },
  {
    phase: "validation",
    action:
      "Examine the executable regions and scan them with YARA. JIT compilers, security products and upgraded programs can look the same.",
    tools: ["memory_list_memory_maps", "memory_yara_scan"],
    applies: (kind) => CODE.test(kind),
  },
  {
    phase: "validation",
    action: "Find out whether these processes should use these addresses and ports, without contacting the addresses.",
    tools: ["memory_list_network_connections", "memory_extract_iocs"],
    applies: (kind) => NETWORK.test(kind),
  },
  {
    phase: "validation",
    action: "Decode the commands without running them, and ask the account's owner whether they were expected.",
    tools: ["memory_get_command_history"],
    applies: (kind) => COMMAND.test(kind),
  },
  {
    phase: "validation",
    action: "Confirm each finding's evidence from a second plugin or from the host's logs.",
    tools: ["memory_run_plugin"],
    applies: (kind) => ![HIDDEN, KERNEL, LINEAGE, CODE, NETWORK, COMMAND].some((family) => family.test(kind)),
  },
  {
    phase: "containment",
    action: "If confirmed, isolate the host from the network and leave it running. Reset the credentials used on it.",
    applies: (_kind, rank) => rank >= HIGH,
  },
  {
    phase: "containment",
    action: "If confirmed, block the remote addresses and close the listening ports.",
    applies: (kind, rank) => rank >= MEDIUM && NETWORK.test(kind),
  },
  {
    phase: "containment",
    action:
      "If confirmed, stop these processes and remove what starts them. Identify each on the host first: its pid may have been reused.",
    applies: (_kind, rank, pid) => rank >= MEDIUM && pid !== undefined,
  },
  {
    phase: "reporting",
    action:
      "Report what was confirmed, what was dismissed and which checks did not run, with a timeline and indicators. Having no findings does not prove a host clean.",
    tools: ["memory_build_timeline", "memory_extract_iocs"],
  },
];

export class Playbook {
  findings = 0;
  private worst = -1;
  private readonly reasons = ADVICE.map((advice) => ({ advice, kinds: new Set<string>(), pids: new Set<number>() }));

  get severity(): string | undefined {
    return MILDEST_FIRST[this.worst];
  }

  /** Returns false if the row is no finding. */
  add(row: Row): boolean {
    const [given, severity] = [fieldOf(row, "kind", "type"), fieldOf(row, "severity")];
    const rank = typeof severity === "string" ? MILDEST_FIRST.indexOf(severity.trim().toLowerCase()) : -1;
    if (rank < 0) return false;
    const kind = typeof given === "string" && /^\w{1,64}$/.test(given) ? given.toLowerCase() : "other";
    const pid = pidOf(row);
    this.findings++;
    this.worst = Math.max(this.worst, rank);
    for (const { advice, kinds, pids } of this.reasons) {
      if (!advice.applies?.(kind, rank, pid)) continue;
      if (kinds.size < MOST_LISTED) kinds.add(kind);
      if (pid !== undefined && pids.size < MOST_LISTED) pids.add(pid);
    }
    return true;
  }

  steps(): MemoryResponsePlaybookRow[] {
    return this.reasons
      .filter(({ advice, kinds }) => !advice.applies || kinds.size > 0)
      .map(({ advice: { phase, action, tools = [] }, kinds, pids }, index) => ({
        step: index + 1,
        phase,
        action,
        tools,
        kinds: [...kinds],
        pids: [...pids],
        needs_approval: phase === "containment",
      }));
  }
}
