linux_descriptors: { value: 1048576, doc: Places of one Linux descriptor table that are read in an image. }
linux_socket_buckets: { value: 16777216, doc: Buckets of one Linux socket table; a larger table counts as damaged. }
linux_log_records: { value: 1048576, doc: The newest records of a Linux kernel log that are read. }
linux_extracted_bytes: { value: 2GiB, doc: Bytes of files that the builtin engine extracts in one call. }
linux_text_file_bytes:
  { value: 16MiB, doc: "A cached /etc/passwd, crontab or other file of settings that is read from a Linux image." }
