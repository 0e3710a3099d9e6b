// Secrets in plugin rows, whose columns no tool's spec declares, and in extracted files.
import type { Call, LazyRows, Redaction } from "../contract";
import { pacer } from "../support/pacing";
import { redactFor } from "../support/secrets/redaction";
import { eachRow, mapRows } from "../support/spill-file";
import type { PluginRow } from "./engine";

const commandLines = (...columns: string[]): Redaction[] => columns.map((column) => ({ path: [column] }));
/** A title that a program gives itself can run on into the names. */
const variables = (name: string, value: string): Redaction[] => [
  { path: [value], by: name, isEnvironment: true },
  ...commandLines(name),
];

/** By an engine's name for a plugin. */
const SECRET_CELLS: readonly (readonly [RegExp, readonly Redaction[]])[] = [
  [/^linux\.envars\./, variables("KEY", "VALUE")],
  [/^windows\.envars\./, variables("Variable", "Value")],
  [/\.printkey\./, [{ path: ["Data"], by: "Name" }]],
  [/\.psaux\./, commandLines("ARGS", "Arguments", "command_line").map((one) => ({ ...one, isJoined: true }))],
  [/\.(cmdline|pstree)\./, commandLines("Args", "Cmd")],
  [/\.pebmasquerade\./, commandLines("PEB_CommandLine_Spoofed")],
  [/\.process_spoofing\./, commandLines("Cmdline_Basename")],
  [/^windows\.windows\./, commandLines("Window")],
  [/\.bash\./, commandLines("Command")],
  [/\.(cmdscan|consoles)\./, commandLines("Data")],
  [/\.(svcscan|svclist|svcdiff)\./, commandLines("Binary", "Binary (Registry)")],
  [/\.scheduled_tasks\./, commandLines("Action Arguments")],
  [/^timeliner\./, commandLines("Description")],
  [/^(cmdline|cmdscan|cron)$/, commandLines("cmdline", "command_line", "args", "command", "context")],
  [/^persistence$/, commandLines("entry")],
  [/^envars$/, variables("name", "value")],
];

export const secretCellsOf = (plugin: string): readonly Redaction[] =>
  SECRET_CELLS.flatMap(([name, redactions]) => (name.test(plugin) ? redactions : []));

/** Takes over the rows. They stay lazy, so the cache keeps one copy for callers with and without the gate. */
export async function withoutSecrets(
  rows: LazyRows<PluginRow>,
  redactions: readonly Redaction[],
  call: Call,
): Promise<LazyRows<PluginRow>> {
  if (redactions.length === 0) return rows;
  const hide = (row: PluginRow): PluginRow => redactFor(call, row, redactions);
  const pause = pacer(new AbortController().signal);
  for (const row of eachRow(rows)) {
    if (!Bun.deepEquals(hide(row), row)) return mapRows(rows, hide);
    await pause();
  }
  return rows;
}

// The files whose contents need the sensitive gate. Volatility's worker gets these patterns too, so they keep to what
// Python's `re` shares with JavaScript.

/** Each is the end of a path, so it holds in a container's layer or a backup's folder as well. */
const NAMES = String.raw`
  etc/g?shadow g?shadow(-|\+|\.bak|\.old|\.orig) etc/(security/opasswd|master\.passwd|ipsec\.secrets|ppp/[a-z]+-secrets)
  ssh_host_\w+_key id_(rsa|dsa|ecdsa|ed25519)(_sk)? dropbear_\w+_host_key \.ssh/(id_[^/.]+|identity)
  [^/]*\.(p12|pfx|ppk|jks|keystore|keytab|kdbx|keyring|tfstate|ovpn) (tls|ssl|server|client|private|ca|sa)\.key
  privkey\d*\.pem [^/]*[._-]key\.pem key\.pem ssl/private/.+ krb5cc[^/]* \.gnupg/(secring\.gpg|private-keys-v1\.d/.+)
  [._]netrc \.pgpass pgpass\.conf \.my(login)?\.cnf mysql/debian\.cnf \.?htpasswd \.git-credentials git/credentials
  \.npmrc \.pypirc \.s3cfg \.boto \.vault-token \.(cargo|gem)/credentials(\.toml)? gh/hosts\.yml rclone\.conf
  \.env(rc)? \.env\.(?!example|sample|template|dist)[\w.-]+ wp-config\.php \.erlang\.cookie \.smbcredentials
  \.aws/(credentials|(sso|cli)/cache/.+) \.azure/[^/]*token[^/]* application_default_credentials\.json
  gcloud/(credentials\.db|access_tokens\.db|legacy_credentials/.+) credentials\.tfrc\.json
  \.kube/config kubeconfig kubernetes/[\w-]+\.conf k3s\.yaml \.docker/config\.json \.dockercfg containers/auth\.json
  run/(secrets|credentials)/.+ kubernetes\.io~secret/.+ kubernetes\.io~projected/.+/token
  wireguard/[^/]+\.conf wpa_supplicant[^/]*\.conf system-connections/.+ (secrets|passdb)\.tdb sasl_passwd(\.db)?
  (config|regback|repair)/(sam|security)(\.log\d?|\.sav|\.old)? (sam|security)\.(hive?|save) ntds\.dit
  microsoft/(credentials|protect|vault)/.+ (auto)?unattend\.xml login.data logins\.json key[34]\.db`;

/** For a path with forward slashes, in any letter case. */
const PATH = String.raw`(^|/)(${NAMES.trim().split(/\s+/).join("|")})(~|-|\.bak|\.old|\.orig)?( \(deleted\))?$`;

/** For the start of a text file of any name: a private key, an account's password hash, or a cloud's key. */
const CONTENT = [
  String.raw`^-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----\r?$`,
  '"private_key": ?"-----BEGIN',
  String.raw`^[\w.-]{1,64}:!?\$\w{1,8}\$[\w./$=,+]{20}`,
  String.raw`^root:[!*]{1,2}:\d{0,6}:\d{0,6}:\d{0,6}:\d{0,6}:`,
  String.raw`^aws_secret_access_key ?= ?[\w/+]{40}`,
  String.raw`^ {0,8}client-key-data: \w{40}`,
].join("|");

export const CREDENTIAL_FILES = { path: PATH, content: CONTENT, contentBytes: 16_384 } as const;

const [PATH_PATTERN, CONTENT_PATTERN] = [new RegExp(PATH, "i"), new RegExp(CONTENT, "m")];

export const isCredentialPath = (path: string): boolean => PATH_PATTERN.test(path);

export const holdsCredentials = (start: Buffer): boolean => CONTENT_PATTERN.test(start.toString("latin1"));

/** Whether a plugin gives the contents of an image's files. */
export const readsFiles = (plugin: string): boolean =>
  /^extract_files$|\.(InodePages|RecoverFs|DumpFiles|HiveList|ResidentData)$/.test(plugin);
