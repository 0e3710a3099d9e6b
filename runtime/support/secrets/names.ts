// What the name of a variable, option or field says about its value.

/** A pattern for any one of these alternatives, which white space separates. */
export const anyOf = (alternatives: string): RegExp =>
  new RegExp(`^(?:${alternatives.trim().split(/\s+/).join("|")})$`, "i");

// These are secret wherever they stand in a name, as in PGPASSWORD.
const FRAGMENT =
  /passw(or[dt]|d)|passphrase|passcode|secret|token(?!iz)|credential|authorization|webhook|mnemonic|(api|access|private|ssh|license)key|(seed|recovery|backup|access)[_.-]?(phrase|code)|sessid|jsessionid|^(bw|op)_session/i;

// These only as a word or its end, so that KEYBOARD and PASSENGER are left alone.
const WORD = anyOf(`
  [a-z]*(keys?|passw?|pwd|pw|pswd?|auth) creds? (set)?cookies? bearer jwt pat pin psk t?otp sas salt pepper sessionid`);
const INNOCENT_WORD = anyOf(`
  (mon|don|tur|hoc|joc|whis|lac|hot|turn|sort|pub|val)keys? (by|com|sur|tres|over|under|encom|multi|ask|low|high|band)pass
  oldpwd xauth`);

/** A name that ends so tells of a secret without holding it, as --key-file does. */
const ATTRIBUTE = anyOf(`
  files? filename path dir directory folder stdin fd sock socket store ring env var command cmd helper provider backend
  type mode methods? format algorithms? alg cipher scheme policy checking size length len bits count limit ttl timeout
  lifetime expiry interval enabled disabled required prompt`);
/** So does one that ends so, as AUTH_URL does, unless it may say whose secret this is, as PASSWORD_USER may. */
const PARTY = anyOf("url uri endpoint server addr address host port domain realm issuer audience name user username");
const PUBLIC_KEY = /(public|sort|primary|foreign|partition|routing|cache)[_.-]?key$|^\W*key[_.-]?id$/i;
const SETTING = anyOf("true false yes no on off none null");
const PASSWORD = /pass|ps?w|pin|otp/i;
// Base64 can begin with a slash too, but has no dot and no such first folder.
const FILE_PATH =
  /^(\/(etc|run|var|home|root|usr|opt|srv|tmp|mnt|dev)\/|[~.]{1,2}\/|[a-z]:\\)[\w./\\@-]*$|^[\w./-]+\.(pem|key|crt|json|ya?ml|p12|pfx|jks|pub|gpg|txt|conf)$/i;

/** What stands for a secret in a script is no secret, and tells an investigator what the script did. */
export const REFERENCE =
  /^["']?((Bearer|Basic|token) )?(\$[A-Z_]{3,}|\$\{\w+\}|%[A-Z_]{3,}%|\$\(.*|\[?redacted\]?)["']?$/s;

const wordsOf = (name: string): string[] => name.split(/[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])/).filter(Boolean);

/** Whether a variable, option or field of this name is likely to hold a secret, or to tell of one. */
export function isSecretName(name: string): boolean {
  // The second is sudo's tag, which commands follow.
  if (name === "PWD" || name === "NOPASSWD") return false;
  return FRAGMENT.test(name) || wordsOf(name).some((word) => WORD.test(word) && !INNOCENT_WORD.test(word));
}

/** Whether this value, under this name, is the secret itself, and not a setting or the file that holds it. */
export function isSecretValue(name: string, value: string): boolean {
  if (value === "" || !isSecretName(name) || SETTING.test(value) || PUBLIC_KEY.test(name)) return false;
  if (REFERENCE.test(value)) return false;
  const last = wordsOf(name).at(-1) ?? "";
  if (ATTRIBUTE.test(last) || (PARTY.test(last) && !/pass|secret(?!.?name)|webhook|sas/i.test(name))) return false;
  if (PASSWORD.test(name)) return true;
  // As in --max-tokens 4096 and sort --key=2,2.
  const isCount = (/^tokens$/i.test(last) ? /^\d+$/ : /^\d\d?([.,]\d\d?)?[a-z]?$/).test(value);
  return !isCount && !FILE_PATH.test(value);
}

const HARMLESS_VARIABLE = anyOf(String.raw`
  _ PATH HOME PWD OLDPWD SHELL SHLVL USER LOGNAME HOSTNAME MAIL LANG LANGUAGE TZ TERM COLORTERM COLUMNS LINES DISPLAY
  LC_(ALL|CTYPE|COLLATE|MESSAGES|MONETARY|NUMERIC|TIME) EDITOR VISUAL PAGER TMPDIR TMP TEMP MANPATH LS_COLORS
  HIST(FILE|SIZE|FILESIZE|CONTROL) LD_(PRELOAD|LIBRARY_PATH|AUDIT) DYLD_(INSERT_LIBRARIES|LIBRARY_PATH) GLIBC_TUNABLES
  MALLOC_ARENA_MAX SSH_(CLIENT|CONNECTION|TTY|AUTH_SOCK) SUDO_(USER|UID|GID) WAYLAND_DISPLAY INVOCATION_ID JOURNAL_STREAM
  XDG_((CONFIG|DATA|CACHE|STATE)_(HOME|DIRS)|RUNTIME_DIR|SESSION_(ID|TYPE|CLASS)) NOTIFY_SOCKET LISTEN_(FDS|PID)
  PYTHON(PATH|HOME|UNBUFFERED) VIRTUAL_ENV NODE_(ENV|PATH) JAVA_HOME CLASSPATH GO(PATH|ROOT|MAXPROCS|TRACEBACK)
  RUST_BACKTRACE OS COMSPEC PATHEXT WINDIR SYSTEM(ROOT|DRIVE) COMPUTERNAME USER(NAME|DOMAIN|PROFILE) HOME(DRIVE|PATH)
  (LOCAL)?APPDATA ALLUSERSPROFILE PUBLIC PROGRAMDATA (COMMON)?PROGRAM(FILES(\(X86\))?|W6432) PSMODULEPATH SESSIONNAME
  LOGONSERVER NUMBER_OF_PROCESSORS PROCESSOR_(ARCHITECTURE|IDENTIFIER|LEVEL|REVISION)`);

/** Whether the system or a language's runtime defines this variable, as something that is no secret. */
export const isHarmlessVariable = (name: string): boolean => HARMLESS_VARIABLE.test(name);
