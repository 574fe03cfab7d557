// Local times, in the two forms that Pegasus's tools read.

function padded(value: number, width = 2): string {
  return String(value).padStart(width, "0");
}

function clockTime(date: Date): string {
  return `${padded(date.getHours())}:${padded(date.getMinutes())}:${padded(date.getSeconds())}`;
}

/** 2026-12-25T08:35:37.858-08:00 */
export function isoLocalTime(seconds: number): string {
  const date = new Date(seconds * 1000);
  const east = -date.getTimezoneOffset();
  const offset = `${east < 0 ? "-" : "+"}${padded(Math.floor(Math.abs(east) / 60))}:${padded(Math.abs(east) % 60)}`;
  const day = `${date.getFullYear()}-${padded(date.getMonth() + 1)}-${padded(date.getDate())}`;
  return `${day}T${clockTime(date)}.${padded(date.getMilliseconds(), 3)}${offset}`;
}

/** 12/25/26 08:35:37 */
export function dagmanTime(seconds: number): string {
  const date = new Date(seconds * 1000);
  return `${padded(date.getMonth() + 1)}/${padded(date.getDate())}/${padded(date.getFullYear() % 100)} ${
    clockTime(date)
  }`;
}
