goroutines: { value: 500000, doc: "Goroutines that are read of one process, ended ones included." }
goroutine_frames: { value: 4000000, doc: Frames of all goroutines in one call. Later goroutines are left out. }
go_variable_bytes:
  { value: 256MiB, doc: Global variables of a Go program that are searched for its list of goroutines. }
go_table_runs: { value: 1000000, doc: Entries in one table of one Go function. }
go_message_bytes: { value: 4096, doc: Text of one Go panic or fatal error. }
