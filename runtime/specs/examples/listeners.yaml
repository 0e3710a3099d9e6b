name: listeners
toolset: image
summary: List the TCP ports on which a Linux image listens, with the process and its user.
effect: read
timeout: 5m
target: [image]
input:
  port: { type: integer, optional: true, max: 65535, doc: Only this port. }
rows:
  port: { type: integer, doc: The port. }
  address: { type: text, doc: The address that it is bound to. }
  pid: { type: pid, doc: A process that holds the socket. }
  name: { type: text, doc: Its name. }
  user: { type: text, doc: "Its effective user, or that user's id." }
backend:
  kind: sql
  query: |
    SELECT DISTINCT n.local_port AS port, n.local_address AS address, n.pid, n.name,
      coalesce(c.effective_user, c.euid) AS user
    FROM netscan n LEFT JOIN credentials c ON c.pid = n.pid
    WHERE n.protocol = 'tcp' AND n.state = 'LISTEN' AND (:port IS NULL OR n.local_port = :port)
    ORDER BY port, n.pid
examples:
  - doc: On the image of a server that runs sshd.
    call: { image_path: $server_image, port: 22 }
    expect: { rows: [{ port: 22, name: sshd, user: root }] }
