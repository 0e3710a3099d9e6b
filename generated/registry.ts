// Generated from specs/ by `bun run generate`. Do not edit.
import type { Tool } from "../runtime/contract";
import { tool as toolMemoryCancelJob } from "./tools/memory_cancel_job";
import { tool as toolMemoryGetJob } from "./tools/memory_get_job";
import { tool as toolMemoryGetResultPage } from "./tools/memory_get_result_page";
import { tool as toolMemoryGetStatus } from "./tools/memory_get_status";
import { tool as toolMemoryReadArtifact } from "./tools/memory_read_artifact";
import { tool as toolMemoryReleaseResult } from "./tools/memory_release_result";
import { tool as toolReport } from "./tools/report";
import { tool as toolChildIo } from "./tools/child_io";
import { tool as toolChildren } from "./tools/children";
import { tool as toolMaps } from "./tools/maps";
import { tool as toolMemChain } from "./tools/mem_chain";
import { tool as toolMemInspect } from "./tools/mem_inspect";
import { tool as toolMemRead } from "./tools/mem_read";
import { tool as toolMemRefine } from "./tools/mem_refine";
import { tool as toolMemSearch } from "./tools/mem_search";
import { tool as toolMemWrite } from "./tools/mem_write";
import { tool as toolModules } from "./tools/modules";
import { tool as toolProcessInfo } from "./tools/process_info";
import { tool as toolProcesses } from "./tools/processes";
import { tool as toolRun } from "./tools/run";
import { tool as toolAttach } from "./tools/attach";
import { tool as toolBacktrace } from "./tools/backtrace";
import { tool as toolBreakpoint } from "./tools/breakpoint";
import { tool as toolCoreDump } from "./tools/core_dump";
import { tool as toolCrashReport } from "./tools/crash_report";
import { tool as toolDetach } from "./tools/detach";
import { tool as toolDisassemble } from "./tools/disassemble";
import { tool as toolHeap } from "./tools/heap";
import { tool as toolRegisters } from "./tools/registers";
import { tool as toolResume } from "./tools/resume";
import { tool as toolValgrindRun } from "./tools/valgrind_run";
import { tool as toolValgrindStatus } from "./tools/valgrind_status";
import { tool as toolVariables } from "./tools/variables";
import { tool as toolMemoryAnalyzeImage } from "./tools/memory_analyze_image";
import { tool as toolMemoryCloseSession } from "./tools/memory_close_session";
import { tool as toolMemoryDescribePlugin } from "./tools/memory_describe_plugin";
import { tool as toolMemoryExportSymbols } from "./tools/memory_export_symbols";
import { tool as toolMemoryFullTriage } from "./tools/memory_full_triage";
import { tool as toolMemoryListPlugins } from "./tools/memory_list_plugins";
import { tool as toolMemoryListSessions } from "./tools/memory_list_sessions";
import { tool as toolMemoryQuery } from "./tools/memory_query";
import { tool as toolMemoryRunPlugin } from "./tools/memory_run_plugin";
import { tool as toolLua } from "./tools/lua";
import { tool as toolScripts } from "./tools/scripts";
import { tool as toolMemoryBuildTimeline } from "./tools/memory_build_timeline";
import { tool as toolMemoryDiffResults } from "./tools/memory_diff_results";
import { tool as toolMemoryDumpProcessMemory } from "./tools/memory_dump_process_memory";
import { tool as toolMemoryExtractFiles } from "./tools/memory_extract_files";
import { tool as toolMemoryExtractIocs } from "./tools/memory_extract_iocs";
import { tool as toolMemoryFindC2Connections } from "./tools/memory_find_c2_connections";
import { tool as toolMemoryFindInjectedCode } from "./tools/memory_find_injected_code";
import { tool as toolMemoryGetCommandHistory } from "./tools/memory_get_command_history";
import { tool as toolMemoryGetProcessTree } from "./tools/memory_get_process_tree";
import { tool as toolMemoryHashdump } from "./tools/memory_hashdump";
import { tool as toolMemoryHuntProcessAnomalies } from "./tools/memory_hunt_process_anomalies";
import { tool as toolMemoryListDumpableFiles } from "./tools/memory_list_dumpable_files";
import { tool as toolMemoryListEnvironment } from "./tools/memory_list_environment";
import { tool as toolMemoryListKernelModules } from "./tools/memory_list_kernel_modules";
import { tool as toolMemoryListMemoryMaps } from "./tools/memory_list_memory_maps";
import { tool as toolMemoryListNetworkConnections } from "./tools/memory_list_network_connections";
import { tool as toolMemoryListOpenHandles } from "./tools/memory_list_open_handles";
import { tool as toolMemoryListRegistryHives } from "./tools/memory_list_registry_hives";
import { tool as toolMemoryListSecurityIds } from "./tools/memory_list_security_ids";
import { tool as toolMemoryQueryRegistry } from "./tools/memory_query_registry";
import { tool as toolMemoryResponsePlaybook } from "./tools/memory_response_playbook";
import { tool as toolMemoryScanCallbacks } from "./tools/memory_scan_callbacks";
import { tool as toolMemoryScanKdbg } from "./tools/memory_scan_kdbg";
import { tool as toolMemoryScanRsds } from "./tools/memory_scan_rsds";
import { tool as toolMemoryYaraScan } from "./tools/memory_yara_scan";
import { tool as toolCallFunction } from "./tools/call_function";
import { tool as toolHeapProfile } from "./tools/heap_profile";
import { tool as toolHookAdd } from "./tools/hook_add";
import { tool as toolHookRead } from "./tools/hook_read";
import { tool as toolHookRemove } from "./tools/hook_remove";
import { tool as toolMemAlloc } from "./tools/mem_alloc";
import { tool as toolMemFree } from "./tools/mem_free";
import { tool as toolMemProtect } from "./tools/mem_protect";

export const tools: readonly Tool[] = [
  toolMemoryCancelJob,
  toolMemoryGetJob,
  toolMemoryGetResultPage,
  toolMemoryGetStatus,
  toolMemoryReadArtifact,
  toolMemoryReleaseResult,
  toolReport,
  toolChildIo,
  toolChildren,
  toolMaps,
  toolMemChain,
  toolMemInspect,
  toolMemRead,
  toolMemRefine,
  toolMemSearch,
  toolMemWrite,
  toolModules,
  toolProcessInfo,
  toolProcesses,
  toolRun,
  toolAttach,
  toolBacktrace,
  toolBreakpoint,
  toolCoreDump,
  toolCrashReport,
  toolDetach,
  toolDisassemble,
  toolHeap,
  toolRegisters,
  toolResume,
  toolValgrindRun,
  toolValgrindStatus,
  toolVariables,
  toolMemoryAnalyzeImage,
  toolMemoryCloseSession,
  toolMemoryDescribePlugin,
  toolMemoryExportSymbols,
  toolMemoryFullTriage,
  toolMemoryListPlugins,
  toolMemoryListSessions,
  toolMemoryQuery,
  toolMemoryRunPlugin,
  toolLua,
  toolScripts,
  toolMemoryBuildTimeline,
  toolMemoryDiffResults,
  toolMemoryDumpProcessMemory,
  toolMemoryExtractFiles,
  toolMemoryExtractIocs,
  toolMemoryFindC2Connections,
  toolMemoryFindInjectedCode,
  toolMemoryGetCommandHistory,
  toolMemoryGetProcessTree,
  toolMemoryHashdump,
  toolMemoryHuntProcessAnomalies,
  toolMemoryListDumpableFiles,
  toolMemoryListEnvironment,
  toolMemoryListKernelModules,
  toolMemoryListMemoryMaps,
  toolMemoryListNetworkConnections,
  toolMemoryListOpenHandles,
  toolMemoryListRegistryHives,
  toolMemoryListSecurityIds,
  toolMemoryQueryRegistry,
  toolMemoryResponsePlaybook,
  toolMemoryScanCallbacks,
  toolMemoryScanKdbg,
  toolMemoryScanRsds,
  toolMemoryYaraScan,
  toolCallFunction,
  toolHeapProfile,
  toolHookAdd,
  toolHookRead,
  toolHookRemove,
  toolMemAlloc,
  toolMemFree,
  toolMemProtect,
];
