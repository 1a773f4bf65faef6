import { h } from "./dom.js";

/** @param {number} number */
export const count = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun @param {string} plural */
export const counted = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;

/** @param {number} number */
const rounded = (number) => String(Number(number.toFixed(number < 10 ? 1 : 0)));

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const unit = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  return `${rounded(bytes / 1024 ** unit)} ${units[unit]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${rounded(ms)} ms`;
  if (ms < 120e3) return `${rounded(ms / 1e3)} s`;
  return ms < 7200e3 ? `${rounded(ms / 60e3)} min` : `${rounded(ms / 3600e3)} h`;
}

/** @param {number | string} time @param {boolean} seconds */
export const clock = (time, seconds = true) =>
  new Date(time).toLocaleTimeString([], { hourCycle: "h23", hour: "2-digit", minute: "2-digit", second: seconds ? "2-digit" : undefined });

/** Shows the time of day for today, and otherwise the date too. @param {string} time */
export function moment(time) {
  const [then, now] = [new Date(time), new Date()];
  const date = then.toLocaleDateString([], { year: then.getFullYear() === now.getFullYear() ? undefined : "numeric", month: "short", day: "numeric" });
  return h("time", { datetime: time, title: then.toString() }, then.toDateString() === now.toDateString() ? clock(time) : `${date}, ${clock(time, false)}`);
}

/** Returns the start of a command's first line. @param {string} command */
export function firstLine(command) {
  const whole = command.trim();
  const line = Array.from(whole.slice(0, 400).split("\n")[0]).slice(0, 200).join("");
  return line === whole ? line : `${line} …`;
}
