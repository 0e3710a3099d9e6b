report_rows: { value: 1000, doc: "Rows of one table in a report, and its events of each kind." }
report_findings: { value: 1000, doc: "Findings in a report, worst first." }
report_processes: { value: 3000, doc: Processes in a report's tree. Those with findings are kept first. }
report_stacks: { value: 100, doc: Different stacks in a report. }
report_text_characters: { value: 1000, doc: One text in a report. }
