/** Words that the CLI takes for itself, so that no tool may have them as its name. */
export const RESERVED_COMMANDS: readonly string[] = [
  "help",
  "doctor",
  "paths",
  "setup",
  "docs",
  "config",
  "shell",
  "completion",
  "exit",
  "quit",
];

/** The CLI's own flags, spelled as arguments would be, so that no tool may have them. */
export const RESERVED_FLAGS: readonly string[] = [
  "help",
  "version",
  "json",
  "out",
  "toolsets",
  "deny",
  "read_only",
  "only_children",
  "root",
  "max_reply",
  "case",
  "specs",
];
