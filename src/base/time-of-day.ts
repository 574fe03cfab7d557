/** Seconds since 1970 as "2026-01-31 14:05:09", in the reader's time zone. */
export function formatTime(seconds: number): string {
  const date = new Date(seconds * 1000);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}
