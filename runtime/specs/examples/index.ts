// The specs that `pagewalk install-spec` copies out: one for each kind of backend.
import listeners from "./listeners.yaml" with { type: "text" };
import memoryByFile from "./memory_by_file.yaml" with { type: "text" };
import neededLibraries from "./needed_libraries.yaml" with { type: "text" };
import processCapabilities from "./process_capabilities.yaml" with { type: "text" };

export const EXAMPLE_SPECS: ReadonlyMap<string, string> = new Map([
  ["listeners", listeners],
  ["memory_by_file", memoryByFile],
  ["needed_libraries", neededLibraries],
  ["process_capabilities", processCapabilities],
]);
