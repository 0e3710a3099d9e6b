query_time: { value: 30s, doc: "For one SQL statement to run, once its tables are filled." }
query_bytes: { value: 512MiB, doc: "Memory of the process that runs it, its tables included." }
query_cell_bytes: { value: 16MiB, doc: One value that it makes. }
query_rows: { value: 1000000, doc: Rows in its answer. The first are kept. }
query_answer_bytes: { value: 256MiB, doc: Their text together. }
case_rows: { value: 2000000, doc: Rows of one call that go into a case. }
case_wait: { value: 10s, doc: For another server to finish a write to the same case. }
