// The methods that depend on a locale. The engine ignores locales, which would give other answers than
// Node's without a word. These give Node's for English, and refuse the rest.
import { type Bag, define, unsupported } from "./errors.ts";
import { host } from "./host.ts";

function checkEnglish(method: string, locale: unknown, options: Bag | undefined, known: string[]): void {
  if (locale !== undefined && !/^(en|en-US|)$/.test(String(locale))) throw unsupported(`${method} with the locale ${String(locale)}`);
  for (const name of Object.keys(options ?? {})) if (!known.includes(name)) throw unsupported(`${method} with the option ${name}`);
}

function localeCompare(this: unknown, other: unknown, locale?: unknown, options?: Bag): number {
  checkEnglish("localeCompare", locale, options, ["numeric", "sensitivity"]);
  const sensitivity = options?.sensitivity;
  return host.collate(`${this}`, `${other}`, Boolean(options?.numeric), sensitivity === "base" || sensitivity === "accent", sensitivity === "base" || sensitivity === "case");
}

function numberToLocaleString(this: number | bigint, locale?: unknown, options?: Record<string, number>): string {
  checkEnglish("toLocaleString", locale, options, ["minimumFractionDigits", "maximumFractionDigits"]);
  const value = this.valueOf();
  if (typeof value === "number" && !Number.isFinite(value)) return String(value).replace("Infinity", "∞");
  const least = options?.minimumFractionDigits ?? 0;
  const most = options?.maximumFractionDigits ?? Math.max(least, 3);
  // It rounds the shortest decimal form, and halves away from zero.
  const [, whole, fraction = "", exponent = "0"] = /(\d+)(?:\.(\d+))?(?:e(.*))?/.exec(String(value))!;
  const shift = Number(exponent) - fraction.length + most + 1;
  const tenfold = shift >= 0 ? BigInt(whole + fraction) * 10n ** BigInt(shift) : BigInt(whole + fraction) / 10n ** BigInt(-shift);
  const digits = String((tenfold + 5n) / 10n).padStart(most + 1, "0");
  const decimals = digits.slice(digits.length - most).replace(/0+$/, "").padEnd(least, "0");
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  return sign + digits.slice(0, digits.length - most).replace(/\B(?=(\d{3})+$)/g, ",") + (decimals && `.${decimals}`);
}

const day = (date: Date) => `${date.getMonth() + 1}/${date.getDate()}/${date.getFullYear()}`;
const time = (date: Date) => `${date.getHours() % 12 || 12}${date.toTimeString().slice(2, 8)} ${date.getHours() < 12 ? "AM" : "PM"}`;

export function installLocale(): void {
  define(String.prototype, { localeCompare });
  for (const kind of [Number, BigInt]) define(kind.prototype, { toLocaleString: numberToLocaleString });
  for (const [method, parts] of Object.entries({ toLocaleString: [day, time], toLocaleDateString: [day], toLocaleTimeString: [time] })) {
    define(Date.prototype, {
      [method](this: Date, locale?: unknown, options?: Bag) {
        checkEnglish(method, locale, options, []);
        return Number.isNaN(this.getTime()) ? "Invalid Date" : parts.map((part) => part(this)).join(", ");
      },
    });
  }
}
