python_frames: { value: 1000000, doc: Frames of all Python threads that are followed in one call. }
python_named_frames: { value: 8192, doc: Innermost frames of one Python thread that get names and lines. }
python_threads: { value: 100000, doc: Thread states of all interpreters in one process. }
python_table_bytes: { value: 16MiB, doc: Largest line table or exception table of one Python function. }
