// Generated from specs/errors.yaml by `bun run generate`. Do not edit.
export const errorCodes = {
  invalid_argument: "An argument is missing, malformed or over a limit.",
  denied: "A gate, a start-up flag or the operating system refused.",
  timeout: "The call passed its deadline.",
  cancelled: "The caller cancelled, or the server is ending.",
  target_gone: "The process has exited, or its pid now belongs to another.",
  unmapped: "Nothing can be read or written at the address.",
  truncated: "A file holds less than it declares.",
  malformed: "A file is damaged, or is not what the tool reads.",
  unsupported: "This target, platform or front end cannot do that.",
  not_found: "No such tool, symbol, file or id; ids expire.",
  invalid_state: "The target is not in a state that allows this, such as attached or stopped.",
  limit_exceeded: "The server holds as much of something as it may.",
  unavailable: "A program, library or folder that the tool needs is missing or broken.",
  script_error: "A script has a syntax error, or raised an error of its own.",
  command_failed: "The program that a tool runs ended with an error.",
  internal: "A fault in pagewalk.",
};

export type ErrorCode = keyof typeof errorCodes;
