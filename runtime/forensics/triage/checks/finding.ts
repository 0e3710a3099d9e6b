/** Worst first. */
export const SEVERITIES = ["critical", "high", "medium", "low", "info"] as const;
export type Severity = (typeof SEVERITIES)[number];

type FindingKind =
  | "hidden_process"
  | "hidden_module"
  | "hooked_system_call"
  | "wrong_parent"
  | "suspicious_child"
  | "duplicate_singleton"
  | "lookalike_name"
  | "wrong_path"
  | "fake_kernel_thread"
  | "injected_code"
  | "deleted_executable"
  | "memfd_executable"
  | "preloaded_library"
  | "deleted_library"
  | "temporary_library"
  | "temporary_program"
  | "deleted_script"
  | "socket_shell"
  | "service_shell"
  | "root_account"
  | "open_account"
  | "cron_entry"
  | "sudo_rule"
  | "ssh_key"
  | "pam_rule"
  | "systemd_unit"
  | "startup_script"
  | "packet_socket"
  | "ebpf_program"
  | "kernel_hook"
  | "unsigned_module"
  | "suspicious_connection"
  | "suspicious_listener"
  | "suspicious_command";

export interface Finding {
  readonly kind: FindingKind;
  readonly severity: Severity;
  readonly pid?: number;
  readonly name?: string;
  /** Never quotes a command, since only `evidence.command_line` is redacted. */
  readonly summary: string;
  /** Its members are those of specs/types/finding_evidence.yaml. */
  readonly evidence: Readonly<Record<string, string | number | undefined>>;
}

export const bySeverity = (left: { severity: Severity }, right: { severity: Severity }): number =>
  SEVERITIES.indexOf(left.severity) - SEVERITIES.indexOf(right.severity);

export const worstFirst = (findings: readonly Finding[]): Finding[] =>
  findings.toSorted((left, right) => bySeverity(left, right) || (left.pid ?? 0) - (right.pid ?? 0));
