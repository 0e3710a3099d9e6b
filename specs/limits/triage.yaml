triage_rows: { value: 100000, doc: Rows of one plugin that an analysis reads. Past it the analysis is partial. }
triage_processes: { value: 20, doc: "Processes whose findings triage also tells together, worst first." }
triage_region_bytes: { value: 256KiB, doc: The start of an executable region that is examined for what it holds. }
triage_seconds:
  {
    value: 1500,
    doc: "Time for the plugins of one analysis. Each that runs outside pagewalk may take half of what is left.",
  }
triage_fallback_seconds:
  { value: 120, doc: Time for each Volatility plugin of an analysis whose process list came from the builtin engine. }
