// Names and contents are bytes. As in the API, one that is not UTF-8 stands in a string as U+DC00 plus its value.

const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const encoder = new TextEncoder();
const wellFormed = /(?:[\0-\x7f]|[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf])[\x80-\xbf]){1,1000}|([^])/g;

/** @param {string} latin1 A character for each byte. */
export const fromLatin1 = (latin1) => Uint8Array.from(latin1, (c) => c.charCodeAt(0));

/** @param {Uint8Array} bytes */
export function decode(bytes) {
  try {
    return decoder.decode(bytes);
  } catch {
    const latin1 = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
    return latin1.replace(wellFormed, (run, stray) => (stray ? String.fromCharCode(0xdc00 + stray.charCodeAt(0)) : decoder.decode(fromLatin1(run))));
  }
}

/** @param {number} number @param {number} digits */
export const hex = (number, digits) => number.toString(16).padStart(digits, "0");

/** @param {string} character @returns {number | undefined} The byte that it stands for. */
export function strayByte(character) {
  const code = character.charCodeAt(0);
  return code >= 0xdc80 && code <= 0xdcff ? code - 0xdc00 : undefined;
}

/** Does what encodeURIComponent does, for any bytes, and leaves slashes. @param {string} text */
export const escape = (text) =>
  text.replace(/[^\w.~/-]/gu, (c) => {
    const stray = strayByte(c);
    return Array.from(stray ? [stray] : encoder.encode(c), (byte) => `%${hex(byte, 2)}`).join("");
  });

/** @param {string} escaped */
export const unescape = (escaped) =>
  escaped.replace(/(?:%[0-9a-f]{2})+/gi, (run) => decode(Uint8Array.from(run.slice(1).split("%"), (digits) => parseInt(digits, 16))));

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/** Leaves out what is empty. @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined && value !== "" && value !== false);
  return pairs.map(([name, value], i) => `${i ? "&" : "?"}${name}=${escape(String(value))}`).join("");
}
