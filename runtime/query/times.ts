// Times are text, which is in order only if all have the same form. So one statement gives them all as many digits.

const TYPED = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d)(:\d\d)?(:\d\d)?(?:\.(\d{1,9}))?)? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?$/i;
const IN_ROWS = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z$/;
const SECONDS_END = "2024-05-01T12:00:00".length;

export const MILLISECOND_DIGITS = 3;

export const isTime = (cell: string): boolean => IN_ROWS.test(cell);

export const fractionDigits = (time: string): number => /\.(\d*)/.exec(time)?.[1]?.length ?? 0;

/** Adds or drops zeros only. */
export function withDigits(time: string, digits: number): string {
  const fraction = time
    .slice(SECONDS_END + 1, -1)
    .replace(/0+$/, "")
    .padEnd(digits, "0");
  return `${time.slice(0, SECONDS_END)}${fraction && "."}${fraction}Z`;
}

/** From any usual way to write it. A time with no zone is in UTC. */
export function parsedTime(text: string, digits: number): string | undefined {
  const [, day, hour = "00", minute = ":00", second = ":00", fraction = "", hours = "+00", minutes = "00"] =
    TYPED.exec(text) ?? [];
  const time: string | null = new Date(`${day}T${hour}${minute}${second}${hours}:${minutes}`).toJSON();
  return day && time ? withDigits(`${time.slice(0, SECONDS_END)}.${fraction}Z`, digits) : undefined;
}
